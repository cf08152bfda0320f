/* The file of --lanes. */
#ifndef LANES_H
#define LANES_H

#include <gk.h>

typedef struct {
    gk_table *table;
    double *values; /* that the table borrows, if any */
} lane_file;

/* Takes results as gkrun writes them, and as pandas' to_json does. Exits on failure. */
lane_file lanes_read(gk_context *ctx, const char *path);
void lanes_free(lane_file *lanes);

#endif
