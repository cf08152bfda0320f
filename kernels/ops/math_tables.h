/* The numbers behind elementary.h.
 *
 * A polynomial's coefficients are listed from the highest power down. Each polynomial is a least-squares fit
 * of the relative error at Chebyshev nodes, with its coefficients rounded from the lowest up and the rest
 * fitted again each time. */
#pragma once

#include "kernels/abi/base.h"

/* ln 2 as a rounded number and what the rounding lost. */
GK_TABLE float gk_ln2_f32[] = {0.6931472F, -1.9046542e-09F};
GK_TABLE double gk_ln2_f64[] = {0.6931471805599453, 2.3190468138462996e-17};

/* pi/2 in three parts. */
GK_TABLE float gk_half_pi_f32[] = {1.5707964F, -4.371139e-08F, -1.7151245e-15F};
GK_TABLE double gk_half_pi_f64[] = {1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33};

/* e^r = 1 + r + r^2 p(r) */
GK_TABLE float gk_exp_terms_f32[] = {0.0013933697F, 0.008366826F, 0.041666478F, 0.1666654F, 0.5F};
GK_TABLE double gk_exp_terms_f64[] = {2.091949499659684e-09,
                                      2.5109169541356204e-08,
                                      2.75572592197061e-07,
                                      2.755724380751889e-06,
                                      2.4801587340607243e-05,
                                      0.00019841269886554226,
                                      0.0013888888888877447,
                                      0.008333333333321445,
                                      0.04166666666666668,
                                      0.16666666666666677,
                                      0.5};

/* In f32, ln(1 + f) = f + f^2 p(f). In f64, 2 atanh s = 2s + s^3 p(s^2). */
GK_TABLE float gk_log_terms_f32[] = {-0.076281734F, 0.12911552F, -0.13244209F, 0.14180811F, -0.16608769F,
                                     0.20002013F,   -0.250016F,  0.33333325F,  -0.49999988F};
GK_TABLE double gk_log_terms_f64[] = {0.14797464964876322, 0.15313886675602248, 0.1818357136433957,
                                      0.22222198421269884, 0.28571428744097693, 0.3999999999940539,
                                      0.6666666666666736};

/* For pow, with more bits: 2 atanh s = 2s + s^3 (2/3 + s^2 p(s^2)) */
GK_TABLE double gk_pow_terms_f64[] = {0.1199856888229398, 0.1167355852602356,  0.13336386262319333,
                                      0.1538455486183784, 0.18181818903897076, 0.22222222217218018,
                                      0.2857142857144668, 0.39999999999999974};

/* sin r = r + r^3 p(r^2) */
GK_TABLE float gk_sin_terms_f32[] = {-0.0001951016F, 0.008332117F, -0.16666654F};
GK_TABLE double gk_sin_terms_f64[] = {1.5895317773620545e-10,  -2.50507329535951e-08, 2.7557313532977603e-06,
                                      -0.00019841269829352513, 0.008333333333321842,  -0.1666666666666663};

/* cos r = p(r^2) */
GK_TABLE float gk_cos_terms_f32[] = {2.443205e-05F, -0.0013887308F, 0.041666646F, -0.5F, 1.0F};
GK_TABLE double gk_cos_terms_f64[] = {-1.1358604236146685e-11,
                                      2.0875703413340015e-09,
                                      -2.7557314208267247e-07,
                                      2.4801587288989604e-05,
                                      -0.0013888888888873342,
                                      0.041666666666666595,
                                      -0.5,
                                      1.0};

/* atan t = t + t^3 p(t^2) */
GK_TABLE float gk_atan_terms_f32[] = {-0.051217962F, 0.101530984F, -0.14173456F, 0.19994085F, -0.3333323F};
GK_TABLE double gk_atan_terms_f64[] = {0.010101927317969262, -0.027412249848442764, 0.041849904597902145,
                                       -0.05121424455084457, 0.05858156937432103,   -0.06663787631657701,
                                       0.07692071418988398,  -0.09090896065646017,  0.11111110651424826,
                                       -0.1428571427616201,  0.19999999999899948,   -0.33333333333332965};
