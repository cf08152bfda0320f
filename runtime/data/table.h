/* The inside of a gk_table. table.c makes tables, names.c names their columns, and ndarray.c shapes them. */
#pragma once

#include "runtime/base/context.h"
#include "runtime/base/text.h"
#include "runtime/data/zone.h"

enum { GK_MAX_COLUMNS = 4096 };

/* A role is one of the five standard columns of a bar. Vendors have other names for them: a column called
 * "Last" has the role GK_CLOSE. */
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
    gk_arena arena;            /* names, and values that are not borrowed */
    uint64_t id;               /* unique in the context: the key of its copies on the GPU */
    const char *name, *symbol; /* for messages, and for results; only a reader sets `symbol` */
    size_t rows, width;
    gk_column *columns;
    const char **labels; /* each column's header as it was written; NULL for an aux symbol's in a stream */
    const int64_t *times;
    const int32_t *offsets;
    bool dates;          /* the times are bare dates, with no time of day and no zone */
    bool ticks;          /* rows may share a time */
    const gk_zone *zone; /* if set, `offsets` is computed from it and lies in the block `zoned` */
    gk_block *blocks, *zoned;
    const uint32_t *origins;               /* see gk_table_origins */
    const char *former[GK_ROLES];          /* each role's name in the file, such as "last" */
    bool *on_device;                       /* for each column; NULL if none is */
    bool headerless;                       /* the file had no header, so errors suggest --columns */
    size_t rank, axis, shape[GK_MAX_RANK]; /* of an ndarray; any other table has rank 0 */
    bool plain;                            /* not prices, so columns have no roles */
};

/* Stores a new table in *out before anything can fail, so that the caller frees it either way. */
void gk_table_start(gk_task *task, gk_context *ctx, const char *name, size_t rows, gk_table **out);

/* gk_leave for a call that makes a table. After a failure, it frees the table and sets *table to NULL. */
gk_status gk_finish_table(gk_api_call *call, gk_table **table);

/* Appends a column under exactly this name, which is copied. */
void gk_table_append(gk_task *task, gk_table *table, const char *name, gk_dtype dtype, const void *values);

/* Appends a column named gk_spell(header). An empty name becomes bufN, and one that is taken gains _2. */
void gk_table_append_header(gk_task *task, gk_table *table, const char *header, gk_dtype dtype,
                            const void *values);

/* Turns a header into the name that programs use: "Adj. Close" becomes adj_close. */
const char *gk_spell(gk_task *task, const char *header);

/* What a header in another language means: a role, or one of these. */
enum { GK_MEANS_PRICE = GK_ROLES, GK_MEANS_TIME, GK_MEANS_SYMBOL, GK_MEANINGS };

/* Gives the meaning, or GK_MEANINGS for none. Of two headers with one meaning, that with the lower `rank` is
 * the better. `rank` may be NULL. */
int gk_meaning_of(const char *header, size_t *rank);

/* Whether a header, in any language, is that of a price or a volume. */
bool gk_names_price(gk_task *task, const char *header);

/* Whether a header suggests that the rows are trades or quotes, as "price" and "bid" do. */
bool gk_suggests_ticks(gk_task *task, const char *header);

/* Whether the table has a column that only bars have: an open, a high or a low. */
bool gk_has_ranges(const gk_table *table);

/* The ending for a message about a missing column, such as "; name its columns with --columns", or "". */
const char *gk_naming_advice(gk_task *task, const gk_table *table);

/* The role that a spelled name usually has, or GK_ROLES. */
gk_role gk_usual_role(const char *name);

/* Renames each column that has a role, so that "last" becomes "close". The former name still finds it. */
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

/* Only for a column whose memory is the library's own. */
static inline void gk_column_set(gk_column column, size_t row, double value)
{
    if (column.dtype == GK_F64) ((double *)column.values)[row] = value;
    if (column.dtype == GK_F32) ((float *)column.values)[row] = (float)value;
    if (column.dtype == GK_I64) ((int64_t *)column.values)[row] = (int64_t)value;
}

static inline size_t gk_dtype_size(gk_dtype dtype)
{
    return dtype == GK_F32 ? sizeof(float) : sizeof(double);
}

static inline bool gk_is_on_device(const gk_table *table, size_t column)
{
    return table->on_device && column < table->width && table->on_device[column];
}

void gk_shape_table(gk_task *task, gk_table *table, const size_t *shape, size_t rank, size_t axis);

/* For an ndarray: how many series a column holds, and the distance between bars of one. Both are 1 for any
 * other table. */
size_t gk_table_positions(const gk_table *table);
size_t gk_table_pitch(const gk_table *table);

static inline int32_t gk_table_offset(const gk_table *table, size_t row)
{
    return table->offsets ? table->offsets[row] : 0;
}

/* The bar's time on its own clock: its UTC time plus its offset. */
int64_t gk_table_local_time(const gk_table *table, size_t row);

/* For a message: that time as text, and the table's first and last, as in "2024-01-02 to 2024-12-31". */
const char *gk_spell_time(gk_task *task, const gk_table *table, size_t row);
const char *gk_spell_span(gk_task *task, const gk_table *table);

/* Gives the bars the offsets of the table's zone, if it has one. Dates stay as they are. */
void gk_apply_zone(gk_task *task, gk_table *table);
