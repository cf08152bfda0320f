/* Holds a stream to the bits of a batch run. */
#ifndef GK_STREAM_CHECK_H
#define GK_STREAM_CHECK_H

#include "gk.h"

/* Pushes the bars of `data` that the stream has not had, up to bar `end`, singly and several at a time.
 * Gives NULL, or what differs from `batch`: in an out if it has them, or at the last bar in a result. */
const char *stream_differs(gk_stream *stream, const gk_table *data, size_t end, const gk_result *batch);

/* The same for a new stream of the job, which is saved and restored every `stride` bars, each time with the
 * optimizer switched. */
const char *restored_stream_differs(gk_job *job, const gk_table *data, size_t stride, const gk_result *batch);

#endif
