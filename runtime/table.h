/* What stands behind a gk_table. */
#ifndef GK_TABLE_H
#define GK_TABLE_H

#include "context.h"

enum { GK_MAX_COLUMNS = 4096 };

struct gk_table {
    atomic_int users;
    gk_context *ctx;
    gk_arena arena; /* names, and values that are not borrowed */
    uint64_t id;    /* unique in the context: the key of its copies on the GPU */
    const char *name;
    size_t rows, width;
    gk_column *columns;
    const int64_t *times;
    const int32_t *offsets;
    bool headerless; /* a .bin or a plain array, whose columns only --columns can name */
};

/* Stores a new table in *out before anything can fail, so that the caller frees it either way. */
void gk_table_start(gk_task *task, gk_context *ctx, const char *name, size_t rows, gk_table **out);

/* Appends a column under exactly this name, which is copied. */
void gk_table_append(gk_task *task, gk_table *table, const char *name, gk_dtype dtype, const void *values);

/* The index of the column that a program reads as `name`, or -1. */
int gk_table_find(const gk_table *table, const char *name);

/* The bar's time as its file wrote it: nanoseconds since 1970 on that clock. */
int64_t gk_table_local_time(const gk_table *table, size_t row);

gk_table *gk_table_keep(gk_table *table);

#endif
