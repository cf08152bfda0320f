/* What stands behind a gk_table. */
#ifndef GK_TABLE_H
#define GK_TABLE_H

#include "context.h"
#include "zone.h"

enum { GK_MAX_COLUMNS = 4096 };

/* The columns that vendors' usual names can supply. */
typedef enum { GK_OPEN, GK_HIGH, GK_LOW, GK_CLOSE, GK_VOLUME, GK_ROLES } gk_role;
extern const char *const gk_role_names[GK_ROLES];

/* Memory that can change size, and is freed with its table. */
typedef struct gk_block {
    void *at;
    struct gk_block *next;
} gk_block;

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
    bool dates;          /* the times were given without a time of day or a zone */
    const gk_zone *zone; /* gives the offsets, which are then in `zoned` */
    gk_block *blocks, *zoned;
    const char *former[GK_ROLES];          /* what the header called a column that was renamed for its role */
    bool *on_device;                       /* for each column; NULL if none is */
    bool headerless;                       /* its columns can be named only by --columns */
    size_t rank, axis, shape[GK_MAX_RANK]; /* of an array; the rank of any other table is 0 */
    bool plain;                            /* not prices: no name stands for another */
};

/* Stores a new table in *out before anything can fail, so that the caller frees it either way. */
void gk_table_start(gk_task *task, gk_context *ctx, const char *name, size_t rows, gk_table **out);

/* Appends a column under exactly this name, which is copied. */
void gk_table_append(gk_task *task, gk_table *table, const char *name, gk_dtype dtype, const void *values);

/* Appends a column under the name that programs spell `header` with, or as bufN if that leaves nothing. */
void gk_table_append_header(gk_task *task, gk_table *table, const char *header, gk_dtype dtype,
                            const void *values);

/* Lower case, with `_` for each inner run of other characters. */
const char *gk_spell(gk_task *task, const char *header);

/* Whether `word` is in a list with a space after each item. */
bool gk_listed(const char *list, const char *word);

/* The role that a spelled name usually has, or GK_ROLES. */
gk_role gk_usual_role(const char *name);

/* The index of the column that a program reads as `name`, or -1. */
int gk_table_find(const gk_table *table, const char *name);

/* Renames the columns that supply a role after it. Their former names still find them. */
void gk_table_name_roles(gk_table *table);

/* A new empty block. Resizing keeps the contents, leaves new items unset, and frees at a count of 0. */
gk_block *gk_table_block(gk_task *task, gk_table *table);
void *gk_block_resize(gk_task *task, gk_block *block, size_t count, size_t size);

static inline double gk_column_at(gk_column column, size_t row)
{
    if (column.dtype == GK_I64) return (double)((const int64_t *)column.values)[row];
    return column.dtype == GK_F32 ? ((const float *)column.values)[row]
                                  : ((const double *)column.values)[row];
}

static inline bool gk_is_on_device(const gk_table *table, size_t column)
{
    return table->on_device && column < table->width && table->on_device[column];
}

void gk_shape_table(gk_task *task, gk_table *table, const size_t *shape, size_t rank, size_t axis);

/* How many series a column holds, and how far apart the bars of each lie: 1, unless the table is an array. */
size_t gk_table_places(const gk_table *table);
size_t gk_table_pitch(const gk_table *table);

static inline int32_t gk_table_offset(const gk_table *table, size_t row)
{
    return table->offsets ? table->offsets[row] : 0;
}

/* The bar's time as its file wrote it: nanoseconds since 1970 on that clock. */
int64_t gk_table_local_time(const gk_table *table, size_t row);

/* The same as text, for a message. */
const char *gk_spell_time(gk_task *task, const gk_table *table, size_t row);

/* Gives the bars the offsets of the table's zone, if it has one. Dates stay as they are. */
void gk_apply_zone(gk_task *task, gk_table *table);

gk_table *gk_table_keep(gk_table *table);

#endif
