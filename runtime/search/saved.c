/* A saved search: a header, three arrays, and a checksum of those. docs/search.md gives the format. */
#include "runtime/search/search.h"

#include <xxhash.h>

enum { VERSION = 1 };
static const char MAGIC[8] = "gksearch";

typedef struct {
    char magic[8];
    uint64_t version, identity, generations, milestones, parents, stride, tried_words;
} header;

static void add(uint64_t *hash, const void *bytes, size_t size)
{
    *hash = XXH3_64bits_withSeed(size ? bytes : "", size, *hash);
}

static void add_text(uint64_t *hash, const char *text)
{
    add(hash, text, text ? strlen(text) : 0);
}

static void add_values(uint64_t *hash, const gk_values *values)
{
    add(hash, (double[]){(double)values->count, values->first, values->step, values->scale},
        4 * sizeof(double));
    if (values->list) add(hash, values->list, values->count * sizeof(double));
}

/* Only options that differ from their defaults count, so that a later release can add more. */
uint64_t gk_identify_search(gk_task *task, const gk_job *job, gk_table *const *data, size_t count)
{
    static const char *const options[] = {
#define GK_OPTION(id, name, ...) name,
#include "compiler/ir/account_options.def"
    };
    const gk_module *module = job->program->module;
    const int64_t numbers[] = {job->search,
                               job->seed,
                               job->top,
                               job->shuffle,
                               job->portfolio,
                               job->align,
                               gk_job_is_f32(job, module)};
    uint64_t hash = 0;
    add(&hash, module->source.text, module->source.length);
    add(&hash, numbers, sizeof numbers);
    add_text(&hash, job->by);
    add_text(&hash, job->where);
    for (size_t i = 0; i < job->params.count; i++) add_values(&hash, &job->values[i]);
    for (size_t i = 0; job->lookups && i < module->lookups.count; i++) add_values(&hash, &job->lookups[i]);
    for (int i = 0; i < GK_OPTION_COUNT; i++)
        if (job->options[i] != gk_option_defaults[i])
            add_text(&hash, gk_format(task, "%s=%a", options[i], job->options[i]));
    add(&hash, (int64_t[]){job->from.time, job->from.offset, job->to.time, job->to.offset, job->adjust > 0},
        5 * sizeof(int64_t));
    add(&hash, &job->holdout, sizeof job->holdout);
    for (size_t i = 0; i < count; i++) {
        const gk_table *table = data[i];
        const size_t bars = table->rows;
        if (table->times) add(&hash, table->times, bars * sizeof *table->times);
        for (size_t k = 0; k < table->width; k++) {
            add_text(&hash, table->columns[k].name);
            if (!gk_is_on_device(table, k))
                add(&hash, table->columns[k].values, bars * gk_dtype_size(table->columns[k].dtype));
        }
    }
    return hash;
}

static char *put(char *at, const void *items, size_t size)
{
    return size ? (char *)memcpy(at, items, size) + size : at;
}

static size_t size_of(const header *h)
{
    return sizeof *h + h->milestones * sizeof(gk_milestone) + h->parents * h->stride +
           h->tried_words * sizeof(uint64_t) + sizeof(uint64_t);
}

/* A search that has run its last generation, or that only lists its grid, has no use for the points tried. */
const void *gk_save_search(gk_task *task, const gk_search_progress *progress, size_t *size)
{
    const gk_evolution *e = progress->evolution;
    const bool breeds = e->generations && !e->exhaustive && e->generations * e->size < e->lanes;
    header h = {{0},
                VERSION,
                progress->identity,
                e->generations,
                e->milestone_count,
                e->parents.count,
                e->parents.stride,
                breeds ? e->tried_words : 0};
    memcpy(h.magic, MAGIC, sizeof MAGIC);
    char *state = GK_NEW(task, char, *size = size_of(&h)), *at = put(state, &h, sizeof h);
    at = put(at, e->milestones, h.milestones * sizeof(gk_milestone));
    at = put(at, e->parents.candidates, h.parents * h.stride);
    at = put(at, e->tried, h.tried_words * sizeof(uint64_t));
    put(at, &(uint64_t){XXH3_64bits(state, (size_t)(at - state))}, sizeof(uint64_t));
    return state;
}

static _Noreturn void refuse(gk_task *task, const char *cause)
{
    gk_fail(task, GK_FAULT_INPUT, "the saved search %s", cause);
}

static header read_header(gk_task *task, const gk_job *job)
{
    header h;
    uint64_t sum;
    const size_t size = job->resumed_size;
    if (size < sizeof h + sizeof sum || memcmp(job->resumed, MAGIC, sizeof MAGIC) != 0)
        refuse(task, "is not one of gk's");
    memcpy(&h, job->resumed, sizeof h);
    memcpy(&sum, job->resumed + size - sizeof sum, sizeof sum);
    if (sum != XXH3_64bits(job->resumed, size - sizeof sum)) refuse(task, "is damaged");
    if (h.version > VERSION) refuse(task, "is from a later release of gk");
    if (h.milestones > GK_MOST_MILESTONES || h.parents > size || h.stride > 1 << 16 || h.tried_words > size ||
        size_of(&h) != size)
        refuse(task, "is damaged");
    if (h.identity != job->progress->identity)
        refuse(task, "is of another program, other data or other options");
    return h;
}

void gk_resume_evolution(gk_task *task, gk_evolution *e, void *job)
{
    const header h = read_header(task, job);
    const char *at = ((const gk_job *)job)->resumed + sizeof h;
    if (!h.generations) return;
    if (h.stride != e->parents.stride || h.parents > e->parents.most ||
        (h.tried_words && h.tried_words != e->tried_words) || h.generations > (e->lanes - 1) / e->size + 1)
        refuse(task, "is damaged");
    e->generations = h.generations;
    put((char *)e->milestones, at, (e->milestone_count = h.milestones) * sizeof(gk_milestone));
    at += h.milestones * sizeof(gk_milestone);
    put(e->parents.candidates, at, (e->parents.count = h.parents) * h.stride);
    put((char *)e->tried, at + h.parents * h.stride, h.tried_words * sizeof(uint64_t));
    for (size_t i = 0; i < h.parents; i++)
        for (uint32_t axis = 0; axis < e->space.axes; axis++)
            if (gk_candidate_at(&e->parents, i)->genes[axis] >= e->space.genes[axis].values.count)
                refuse(task, "is damaged");
}
