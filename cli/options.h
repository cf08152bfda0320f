/* The command line. */
#pragma once

#include <stddef.h>
#include <stdio.h>

typedef enum {
#define HEADING(title)
#define OPTION(id, ...) OPT_##id,
#include "options.def"
    OPT_COUNT
} option_id;

typedef enum { TO_JOB, TO_ACCOUNT, TO_READER, TO_COMMAND, TO_ACTION } option_receiver;

typedef struct {
    option_receiver receiver;
    char letter;
    const char *name, *value, *help;
} option_info;

extern const option_info OPTIONS[OPT_COUNT];

/* One use of an option that takes NAME=VALUE, and may be repeated. */
typedef struct {
    option_id id;
    char *name;
    const char *value;
} pair;

typedef struct {
    /* NULL if not given; "1" for a switch; "" for an optional value left out. */
    const char *value[OPT_COUNT];
    const char *program; /* PROGRAM, or the file of --programs */
    pair *pairs;
    const char **data;
    size_t pair_count, data_count;
} options;

/* Exits with status 2 on a mistake. With --help or --version, the rest is not checked. The options
 * are never freed. */
void options_parse(options *opts, int argc, char **argv);
void options_print_help(FILE *stream);
