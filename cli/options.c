/* The command line: arguments in, checked options out. */
#include "options.h"
#include "console.h"

#include <getopt.h>
#include <string.h>
#include <sys/param.h>

const option_info OPTIONS[OPT_COUNT] = {
#define HEADING(title)
#define OPTION(id, receiver, ...) {TO_##receiver, __VA_ARGS__},
#include "options.def"
};

#define USAGE "gkrun PROGRAM DATA... [options]"

/* getopt_long's codes for a file name, and for the option with id 0. */
enum { OPERAND = 1, FIRST_LONG = 256 };

/* ---- Help ------------------------------------------------------------------------------------------- */

static void print_option(FILE *stream, const option_info *info)
{
    int used = info->letter ? fprintf(stream, "  -%c, ", info->letter) : fprintf(stream, "  ");
    used += fprintf(stream, "--%s", info->name);
    if (info->value) used += fprintf(stream, "%s%s", *info->value == '[' ? "" : " ", info->value);
    fprintf(stream, "%*s%s\n", 26 - used, "", info->help);
}

void options_print_help(FILE *stream)
{
    fputs("Usage: " USAGE "\n\n"
          "Runs a gk program over price series, on the GPU or the CPU. DATA is CSV, JSON,\n"
          ".npy or .bin (bare float32), which may be compressed; a folder or an archive of\n"
          "them; or - for standard input. A file holds one symbol, or a panel of several.\n\n"
          "  gkrun prog.gk prices.bin\n"
          "  gkrun cross.gk GOOG.csv -p fast=5..50 --fee 0.001 --top 10 --by sharpe\n",
          stream);
#define HEADING(title) fputs("\n" title ":\n", stream);
#define OPTION(id, ...) print_option(stream, &OPTIONS[OPT_##id]);
#include "options.def"
    fputs("\nExit status: 0 done, 1 faulty program or data, 2 faulty command line,\n"
          "3 no GPU, memory or disk. --compare gives 1 if the modes differ.\n",
          stream);
}

/* ---- Mistakes --------------------------------------------------------------------------------------- */

/* How many insertions, deletions, substitutions and swaps of neighbours turn one word into the other. */
static size_t edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 32 };
    size_t cost[LONGEST + 1][LONGEST + 1] = {{0}}, m = strnlen(a, LONGEST), n = strnlen(b, LONGEST);
    for (size_t i = 0; i <= m; i++)
        for (size_t j = 0; j <= n; j++) {
            size_t best = i + j;
            if (i && j)
                best =
                    MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[m][n];
}

_Noreturn static void refuse_unknown(const char *argument)
{
    char *typed = text_of("%.*s", (int)strcspn(argument, "="), argument), *guesses = text_of("%s", "");
    const char *word = typed + strspn(typed, "-");
    size_t distance[OPT_COUNT], best = (strlen(word) + 1) / 3;
    for (int id = 0; id < OPT_COUNT; id++) {
        const char *name = OPTIONS[id].name;
        bool begins = *word && !strncmp(name, word, strlen(word));
        distance[id] = begins || (strlen(word) > 3 && strstr(name, word)) ? 0 : edit_distance(word, name);
        best = MIN(best, distance[id]);
    }
    for (int id = 0; id < OPT_COUNT; id++) {
        if (distance[id] == best) text_append(&guesses, "%s--%s", *guesses ? " or " : "", OPTIONS[id].name);
    }
    if (*guesses) fail(GK_BAD_USAGE, "unknown option '%s'; did you mean %s?", typed, guesses);
    fail(GK_BAD_USAGE, "unknown option '%s'; gkrun --help lists them", typed);
}

static const option_info *option_with_code(int code)
{
    for (int id = 0; id < OPT_COUNT; id++)
        if (code == FIRST_LONG + id || (code && code == OPTIONS[id].letter)) return &OPTIONS[id];
    return NULL;
}

/* ---- Parsing ---------------------------------------------------------------------------------------- */

static void add_pair(options *opts, const option_info *info, const char *text)
{
    option_id id = (option_id)(info - OPTIONS);
    const char *equals = strchr(text, '=');
    if (!equals || equals == text || (id != OPT_PARAM && !equals[1]))
        fail(GK_BAD_USAGE, "%s, not '%s'",
             id == OPT_PARAM ? "-p takes NAME=VALUES, such as fast=5..50"
                             : text_of("--%s takes %s", info->name, info->value),
             text);
    opts->pairs[opts->pair_count++] = (pair){id, text_of("%.*s", (int)(equals - text), text), equals + 1};
}

static void read_arguments(options *opts, int argc, char **argv)
{
    /* With "-", getopt returns file names in order. With ":", it prints no errors of its own. */
    char letters[2 * OPT_COUNT + 3] = "-:";
    struct option longs[OPT_COUNT + 1] = {{0}};
    for (int id = 0; id < OPT_COUNT; id++) {
        const option_info *info = &OPTIONS[id];
        int takes = !info->value ? no_argument : *info->value == '[' ? optional_argument : required_argument;
        longs[id] = (struct option){info->name, takes, NULL, FIRST_LONG + id};
        if (info->letter) sprintf(letters + strlen(letters), "%c%s", info->letter, info->value ? ":" : "");
    }

    for (int at = 1, code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1; at = optind) {
        if (code == OPERAND) {
            opts->data[opts->data_count++] = optarg;
            continue;
        }
        const option_info *info = option_with_code(code == '?' || code == ':' ? optopt : code);
        if (!info) refuse_unknown(argv[at]);
        if (code == '?') fail(GK_BAD_USAGE, "--%s takes no value", info->name);
        bool took_next_option = optind == at + 2 && optarg && !strncmp(optarg, "--", 2);
        if (code == ':' || (optarg && !*optarg) || took_next_option)
            fail(GK_BAD_USAGE, "--%s needs a value: %s", info->name, info->value);
        if (info == &OPTIONS[OPT_TIMINGS] && !optarg && optind < argc &&
            text_ends_with(argv[optind], ".json"))
            fail(GK_BAD_USAGE, "to write the timings to a file, use --timings=%s", argv[optind]);

        if (optarg && !strncmp(info->value, "NAME=", strlen("NAME="))) add_pair(opts, info, optarg);
        if (info == &OPTIONS[OPT_DESCRIBE]) opts->data[opts->data_count++] = optarg;
        opts->value[info - OPTIONS] = optarg ? optarg : info->value ? "" : "1";
    }
    while (optind < argc) opts->data[opts->data_count++] = argv[optind++];
}

static void refuse_together(const options *opts, option_id a, option_id b)
{
    if (opts->value[a] && opts->value[b])
        fail(GK_BAD_USAGE, "--%s and --%s cannot be used together", OPTIONS[a].name, OPTIONS[b].name);
}

static void check_combination(const options *opts)
{
    for (option_id a = 0; a < OPT_COUNT; a++)
        for (option_id b = a + 1; b < OPT_COUNT; b++)
            if (OPTIONS[a].receiver == TO_ACTION && OPTIONS[b].receiver == TO_ACTION)
                refuse_together(opts, a, b);
    refuse_together(opts, OPT_COMPARE, OPT_MODE);
    refuse_together(opts, OPT_ADJUST, OPT_NO_ADJUST);
    static const option_id whole_files[] = {OPT_OUTPUT, OPT_SERIES, OPT_TRADES, OPT_BINS, OPT_WINNERS};
    for (size_t i = 0; i < COUNT(whole_files); i++) refuse_together(opts, OPT_FOLLOW, whole_files[i]);
    for (const pair *a = opts->pairs; a < opts->pairs + opts->pair_count; a++)
        for (const pair *b = opts->pairs; b < a; b++)
            if (a->id == b->id && a->id != OPT_PARAM && !strcmp(a->name, b->name))
                fail(GK_BAD_USAGE, "--%s names '%s' twice", OPTIONS[a->id].name, a->name);
}

static bool names_program(const char *path)
{
    return text_ends_with(path, ".gk") || text_ends_with(path, ".prog");
}

static void take_program(options *opts)
{
    opts->program = opts->value[OPT_PROGRAMS];
    if (!opts->program) {
        if (!opts->data_count) fail(GK_BAD_USAGE, "no program. Usage: " USAGE "; gkrun --help says more");
        const char *path = opts->program = opts->data[0];
        memmove(opts->data, opts->data + 1, opts->data_count-- * sizeof *opts->data);
        if (text_ends_with(path, ".csv") || text_ends_with(path, ".bin") || text_ends_with(path, ".npy"))
            fail(GK_BAD_USAGE, "%s is data, but the program comes first: " USAGE, path);
    }
    for (size_t i = 0; i < opts->data_count; i++)
        if (names_program(opts->data[i]))
            fail(GK_BAD_USAGE, "%s is a program, but stands where data should: %s is the program",
                 opts->data[i], opts->program);
    if (!opts->data_count && !opts->value[OPT_CHECK] && !opts->value[OPT_EMIT])
        fail(GK_BAD_USAGE, "no data to run %s on: name a file, or only compile it with --check",
             opts->program);
}

static bool is_dash(const char *path)
{
    return path && !strcmp(path, "-");
}

void options_parse(options *opts, int argc, char **argv)
{
    *opts = (options){.pairs = allocate((size_t)argc, sizeof *opts->pairs),
                      .data = allocate((size_t)argc + 1, sizeof *opts->data)};
    read_arguments(opts, argc, argv);
    if (opts->value[OPT_HELP] || opts->value[OPT_VERSION]) return;
    check_combination(opts);
    if (opts->value[OPT_FUNCTIONS] && opts->data_count) fail(GK_BAD_USAGE, "--functions takes no file");
    if (opts->value[OPT_DEVICES] && opts->data_count)
        fail(GK_BAD_USAGE, "--devices lists the GPUs, and takes no file; --device chooses among them");
    if (!opts->value[OPT_FUNCTIONS] && !opts->value[OPT_DESCRIBE] && !opts->value[OPT_DEVICES])
        take_program(opts);
    if (opts->value[OPT_FOLLOW] && opts->data_count > 1)
        fail(GK_BAD_USAGE, "--follow takes one file of data");

    int readers = is_dash(opts->program) + is_dash(opts->value[OPT_LANES]);
    for (size_t i = 0; i < opts->data_count; i++) readers += is_dash(opts->data[i]);
    for (size_t i = 0; i < opts->pair_count; i++) readers += is_dash(opts->pairs[i].value);
    if (readers > 1) fail(GK_BAD_USAGE, "'-' is named twice, but standard input can be read only once");
}
