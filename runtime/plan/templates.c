/* See templates.h. */
#include "runtime/plan/templates.h"

#include "runtime/base/threads.h"

#include <ctype.h>
#include <xxhash.h>

enum { FEWEST_LINES = 4, LARGEST_WHOLE = 4096, SHORT_LENGTH = 4 };

#define PREFIX "number__"

typedef struct gk_scanned_line {
    XXH128_hash_t form;       /* of its text without the numbers */
    double *numbers;          /* NULL if it cannot have a template */
    uint32_t count, template; /* of its numbers; its template, plus 1 */
} scanned_line;

typedef struct {
    const gk_program *program;
    const uint32_t *lines;
    scanned_line *scanned;
    size_t index;
    gk_arena *keep;
} scanning;

/* A quick test, which spares the scanner a line whose digits all end names such as buf3. */
static bool may_have_number(const gk_source *source)
{
    for (const char *at = source->text + 1; at < source->text + source->length; at++)
        if (isdigit((unsigned char)*at) && !isalnum((unsigned char)at[-1])) return true;
    return false;
}

static void scan_line(gk_task *task, void *arg)
{
    const scanning *s = arg;
    const gk_source *source = &s->program->lines.at[s->lines[s->index]].source;
    scanned_line *own = &s->scanned[s->lines[s->index]];
    gk_span spans[GK_MOST_NUMBERS + 1];
    double numbers[GK_MOST_NUMBERS + 1];
    own->count = (uint32_t)gk_scan_numbers(task, source, spans, numbers, GK_MOST_NUMBERS + 1);
    if (own->count > GK_MOST_NUMBERS) return;
    char *text = GK_NEW(task, char, source->length), *end = text;
    for (uint32_t i = 0, from = 0; i <= own->count; i++) {
        const uint32_t to = i < own->count ? spans[i].start : source->length;
        end = mempcpy(end, source->text + from, to - from);
        if (i < own->count) *end++ = '0', from = spans[i].end;
    }
    own->form = XXH3_128bits(text, (size_t)(end - text));
    own->numbers = gk_copy_in(task, s->keep, numbers, own->count, sizeof *numbers);
}

/* A faulty line is reported when it is compiled. */
static void try_line(gk_task *task, gk_arena *keep, size_t index, void *user)
{
    scanning s = *(const scanning *)user;
    const gk_line *line = &s.program->lines.at[s.lines[index]];
    s.index = index;
    s.keep = keep;
    if (!line->has_params && may_have_number(&line->source) && gk_try(task, scan_line, &s) > GK_FAULT_INPUT)
        gk_fail(task, task->fault, "%s", task->message);
}

/* Numbers the whole axes from 0 up, and the others from the last down. Gives false if there are too many. */
static bool choose_axes(const gk_templates *templates, gk_template *own, uint32_t *wholes, uint32_t *others)
{
    const double *first = templates->lines[own->lines.at[0]].numbers;
    uint64_t differs = 0, is_other = 0;
    for (size_t i = 0; i < own->lines.count; i++)
        for (uint32_t k = 0; k < own->numbers; k++) {
            const double number = templates->lines[own->lines.at[i]].numbers[k];
            differs |= (uint64_t)(number != first[k]) << k;
            is_other |= (uint64_t)(number > LARGEST_WHOLE || number != (int32_t)number) << k;
        }
    int whole = 0, other = 0;
    for (uint32_t k = 0; k < own->numbers; k++)
        own->axis[k] = (int8_t)(!(differs >> k & 1) ? -1 : is_other >> k & 1 ? INT8_MAX - other++ : whole++);
    if (GK_MAX(*wholes, (uint32_t)whole) + GK_MAX(*others, (uint32_t)other) > GK_MOST_HIDDEN) return false;
    *wholes = GK_MAX(*wholes, (uint32_t)whole);
    *others = GK_MAX(*others, (uint32_t)other);
    return true;
}

/* Closes the gap between the two kinds of axis, and counts at most how many values each has. */
static void finish_axes(gk_templates *templates, size_t lines)
{
    GK_EACH_IN (gk_template, own, templates->all)
        for (uint32_t k = 0; k < own->numbers; k++) {
            if (own->axis[k] >= GK_MOST_HIDDEN)
                own->axis[k] = (int8_t)(templates->whole_axes + (uint32_t)(INT8_MAX - own->axis[k]));
            if (own->axis[k] < 0) continue;
            uint64_t *count = &templates->value_counts[own->axis[k]];
            if (own->axis[k] >= (int)templates->whole_axes) *count = lines;
            for (size_t i = 0; own->axis[k] < (int)templates->whole_axes && i < own->lines.count; i++)
                *count = GK_MAX(*count, (uint64_t)templates->lines[own->lines.at[i]].numbers[k] + 1);
        }
}

gk_templates gk_find_templates(const gk_lanes *lanes, const uint32_t *lines, size_t count)
{
    gk_task *task = lanes->task;
    gk_templates made = {0};
    if (!lanes->job->optimize || lanes->grid.axes > GK_MOST_HIDDEN) return made;
    made.lines = GK_NEW(task, scanned_line, lanes->job->program->lines.count);
    gk_parallel_for(task, GK_MIN(lanes->threads, count / 1024), count, try_line,
                    &(scanning){lanes->job->program, lines, made.lines, 0, NULL});
    GK_LIST(gk_template) groups = {0};
    gk_map by_form = {0};
    for (size_t i = 0; i < count; i++) {
        const scanned_line *own = &made.lines[lines[i]];
        if (!own->numbers) continue;
        uint32_t *group = gk_map_slot(task, &by_form, &own->form, sizeof own->form);
        if (!groups.at || !*group) {
            GK_PUSH(task, groups).numbers = own->count;
            *group = (uint32_t)groups.count;
        }
        GK_PUSH(task, groups.at[*group - 1].lines) = lines[i];
    }
    uint32_t others = 0;
    GK_EACH_IN (gk_template, own, groups) {
        if (own->lines.count < FEWEST_LINES || !choose_axes(&made, own, &made.whole_axes, &others)) continue;
        GK_PUSH(task, made.all) = *own;
        for (size_t i = 0; i < own->lines.count; i++)
            made.lines[own->lines.at[i]].template = (uint32_t)made.all.count;
    }
    made.axes = made.whole_axes + others;
    finish_axes(&made, count);
    return made;
}

static _Noreturn void refuse(gk_task *task)
{
    gk_fail(task, GK_FAULT_INPUT, "these lines have to be compiled one by one");
}

gk_source gk_template_source(gk_task *task, const gk_lanes *lanes, const gk_template *own)
{
    const gk_source *line = &lanes->job->program->lines.at[own->lines.at[0]].source;
    gk_span spans[GK_MOST_NUMBERS];
    double numbers[GK_MOST_NUMBERS];
    gk_text declarations = {0}, text = {0};
    uint32_t from = 0;
    if (memmem(line->text, line->length, PREFIX, strlen(PREFIX)) ||
        memmem(line->text, line->length, "require", strlen("require")))
        refuse(task);
    gk_scan_numbers(task, line, spans, numbers, GK_MOST_NUMBERS);
    gk_print(task, &declarations, "%s", "");
    for (uint32_t k = 0; k < own->numbers; k++) {
        if (own->axis[k] < 0) continue;
        gk_print(task, &declarations, "param " PREFIX "%u = 0\n", k);
        gk_print(task, &text, "%.*s " PREFIX "%u ", (int)(spans[k].start - from), line->text + from, k);
        from = spans[k].end;
    }
    gk_print(task, &text, "%.*s", (int)(line->length - from), line->text + from);
    const char *all = gk_format(task, "%s%s", declarations.at, text.at);
    return (gk_source){line->name, all, (uint32_t)strlen(all), 0};
}

/* x ** 2 is a product only where the 2 is a constant, and buf[3] declares a buffer where buf[i] does not. */
static bool needs_its_constants(const gk_module *module)
{
    GK_EACH_NODE (v, module->graph) {
        const gk_node *node = gk_at(module->graph, v),
                      *exponent = gk_at(module->graph, node->arg[1] & ~GK_LATER);
        if (node->op == GK_OP_POW && !exponent->varies && exponent->op != GK_OP_CONST) return true;
    }
    return module->index_params || module->lookups.count;
}

void gk_validate_template(gk_task *task, const gk_templates *templates, const gk_template *own,
                          uint32_t first_axis, gk_grid *grid)
{
    gk_values values[GK_MOST_HIDDEN];
    uint32_t axis_of[GK_MOST_HIDDEN], count = 0;
    for (uint32_t k = 0; k < own->numbers; k++) {
        if (own->axis[k] < 0) continue;
        double *list = GK_NEW(task, double, own->lines.count);
        for (size_t i = 0; i < own->lines.count; i++) list[i] = templates->lines[own->lines.at[i]].numbers[k];
        values[count] = (gk_values){.count = own->lines.count, .list = list};
        axis_of[count++] = first_axis + (uint32_t)own->axis[k];
    }
    const gk_module *module = grid->module;
    if (needs_its_constants(module)) refuse(task);
    grid->in_rows = true;
    gk_validate_grid(task, grid, values, count);
    for (uint32_t i = 0; i < count; i++) grid->bound[i].index = axis_of[i];
    /* Templates share a window only if they agree on its longest length, so that is made coarse. */
    for (uint32_t *most = grid->maxima; most < grid->maxima + module->sinks.count; most++)
        if (*most > SHORT_LENGTH && *most < LARGEST_WHOLE) *most = (2U << (31 - __builtin_clz(*most))) - 1;
}

void gk_take_numbers(const gk_templates *templates, uint32_t line, double *axes, size_t pitch)
{
    const scanned_line *scanned = &templates->lines[line];
    const gk_template *own = scanned->template ? &templates->all.at[scanned->template - 1] : NULL;
    for (uint32_t k = 0; own && k < own->numbers; k++)
        if (own->axis[k] >= 0) axes[(size_t)own->axis[k] * pitch] = scanned->numbers[k];
}
