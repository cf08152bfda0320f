/* Everything that gkrun prints, other than messages. */
#ifndef REPORT_H
#define REPORT_H

#include "session.h"
#include "sheet.h"

/* report.c: the four sheets of a run, in any format. */
void write_results(const session *s, const gk_result *result, output *out);
void write_series(const session *s, const gk_result *result, output *out);
void write_trades(const session *s, const gk_result *result, output *out);
void write_bins(const session *s, const gk_result *result, output *out);

/* How many series are written, and the most bins that any `bins` of a lane has. */
size_t series_count(const session *s);
size_t longest_bins(const gk_result *result, size_t row);

/* A cell of gk_result_lanes, with a symbol as its name. */
cell lane_cell(const session *s, const gk_result *result, size_t row, size_t column);

/* The index in the session's data of the symbol that a lane ran on. */
size_t lane_symbol(const session *s, const gk_result *result, size_t row);

/* stack.c: two of them as .npy. */
void stack_series(const session *s, const gk_result *result, output *out);
void stack_bins(const session *s, const gk_result *result, output *out);

/* summary.c: a strategy's only lane, which must have kept its equity, beside buy-and-hold. */
void write_summary(const session *s, const gk_result *result, output *out);

/* compare.c: runs every mode and writes the comparison. Returns the first mode's result, for the caller to
 * free. */
gk_result *compare_modes(session *s, output *out, bool *differ);

/* follow.c: runs the program as a stream over the data as it arrives. */
void follow(session *s, output *out);

/* describe.c */
void write_description(const session *s, output *out);
void write_functions(const session *s, output *out);

#endif
