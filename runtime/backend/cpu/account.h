/* The native account on the CPU; see compiler/native/account.c. */
#pragma once

#include "kernels/ops/ops.h"
#include "lang/base/task.h"

/* The doubles from one row of the vector interpreter to the next. With a power of two, rows would share cache
 * sets. */
enum { GK_CPU_ROW_PITCH = 136 };

/* Runs one bar of n lanes from `at`, and of the padding up to `padded`. `slots` is the row of the first
 * variable. */
typedef void gk_account_row(const gk_launch_args *args, uint32_t form, gk_coord at, double *slots, size_t n,
                            size_t padded);

gk_account_row gk_account_row_plain, gk_account_row_avx2, gk_account_row_avx512;
