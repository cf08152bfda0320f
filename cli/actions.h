/* Everything that gkrun prints, other than messages. */
#pragma once

#include "session.h"
#include "table_writer.h"

/* results.c: the four outputs of a run, in any format. Trades may come in pieces, as in table_writer. */
void write_results(const session *s, const gk_result *result, output *out);
void write_series(const session *s, const gk_result *result, output *out);
void write_trades(const session *s, const gk_result *result, output *out, size_t earlier, bool goes_on);
void write_bins(const session *s, const gk_result *result, output *out);

/* The length of the longest `bins` of the lane in `row`. */
size_t longest_bins(const gk_result *result, size_t row);

/* The index in the session's data of the symbol that the lane in `row` ran on. */
size_t lane_symbol(const session *s, const gk_result *result, size_t row);

/* npy.c: the same outputs as .npy. */
void npy_write_table(output *out, const gk_table *table, size_t earlier, bool goes_on);
void npy_write_series(const session *s, const gk_result *result, output *out);
void npy_write_bins(const session *s, const gk_result *result, output *out);

/* summary.c: a strategy's only lane beside buy-and-hold. The run must have kept its equity. */
void write_summary(const session *s, const gk_result *result, output *out);

/* compare.c: runs every mode and writes the comparison. The caller frees the result, the first mode's. */
gk_result *compare_modes(session *s, output *out, bool *differ);

/* search.c: runs a job that has --search or --shuffles. The caller frees the result. */
gk_result *run_search(const session *s, gk_job *job);

/* For --winners. The first makes the folder, and refuses before the run what the second could not write. */
void check_winners(const session *s, gk_job *job);
void write_winners(const session *s, gk_job *job, const gk_result *result);

/* follow.c: runs the program as a stream over the data as it arrives. */
void follow(session *s, output *out);

/* activity.c: tells of a lane's fills, levels and orders on the stream's last bar, in lines that start with
 * `prefix`. *account is the lane's as of the bar before, and is brought up to date. */
void show_activity(const session *s, gk_stream *stream, size_t lane, const char *prefix, gk_account *account);

/* describe.c */
void write_description(const session *s, output *out);
void write_functions(const session *s, output *out);
void write_devices(const session *s, output *out);
