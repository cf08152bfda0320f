/* Where output goes: descriptors, devices, pipes, and files that appear whole or not at all. */
#include "output.h"
#include "console.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    output out;
    option_id id;
    volatile sig_atomic_t unfinished;
    struct stat file;                           /* the existing file; st_mode is 0 if there is none */
    struct stat folder;                         /* the folder that holds the target */
    char target[PATH_MAX], temporary[PATH_MAX]; /* empty where the output is written in place */
    char buffer[1 << 16];
} destination;

static destination destinations[6];
static size_t opened;

/* ---- Leaving nothing behind ------------------------------------------------------------------------- */

static void remove_temporaries(void)
{
    for (size_t i = 0; i < COUNT(destinations); i++)
        if (destinations[i].unfinished) unlink(destinations[i].temporary);
}

/* Exits from the handler, which works at once even during a blocked read or inside NVRTC. It raises the
 * signal again because a shell ends a loop only if the command died by the signal. */
static void die_by(int number)
{
    remove_temporaries();
    progress_erase();
    signal(number, SIG_DFL);
    raise(number);
}

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number)
{
    if (interrupted) die_by(number);
    interrupted = 1;
}

void output_defer_interrupt(void)
{
    struct sigaction action;
    sigaction(SIGINT, NULL, &action);
    if (action.sa_handler != die_by) return;
    action.sa_handler = note_interrupt;
    action.sa_flags = SA_RESTART;
    sigaction(SIGINT, &action, NULL);
}

bool output_interrupted(void)
{
    return interrupted;
}

void output_die_if_interrupted(void)
{
    if (interrupted) die_by(SIGINT);
}

static void arrange_cleanup(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGABRT};
    for (size_t i = 0; i < COUNT(fatal); i++) {
        struct sigaction action;
        sigaction(fatal[i], NULL, &action);
        if (action.sa_handler != SIG_DFL) continue;
        action.sa_handler = die_by;
        sigfillset(&action.sa_mask);
        sigaction(fatal[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* the write then fails, and is reported */
    at_quick_exit(remove_temporaries);
}

/* ---- Opening ---------------------------------------------------------------------------------------- */

_Noreturn static void fail_to_write(const output *out, gk_status status)
{
    bool full = errno == ENOSPC || errno == EDQUOT;
    fail(full ? GK_BAD_MACHINE : status, "cannot write %s: %s%s", out->name, strerror(errno),
         full ? "; free some space, or write elsewhere" : "");
}

_Noreturn static void fail_to_open(const output *out)
{
    bool machine = errno == EIO || errno == ENOMEM || errno == EMFILE || errno == ENFILE;
    fail_to_write(out, machine ? GK_BAD_MACHINE : GK_BAD_USAGE);
}

/* After a shell's 2>&-, the next file opened would become standard error and receive the messages. */
static void hold_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
}

/* The descriptor that a path such as /dev/stdout stands for, or -1. Opening the path anew would overwrite
 * a file that the shell opened for appending. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout")) return STDOUT_FILENO;
    if (!strcmp(path, "/dev/stderr")) return STDERR_FILENO;
    for (size_t i = 0; i < COUNT(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0) continue;
        char *end;
        long number = strtol(path + strlen(folders[i]), &end, 10);
        if (number > 0 && number <= INT_MAX && !*end) return (int)number;
    }
    return -1;
}

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

/* Sets `path` to `name` in the folder of `beside`, which may be `path` itself. */
static void set_path(const output *out, char *path, const char *beside, const char *name)
{
    char *joined = text_of("%.*s%s", *name == '/' ? 0 : folder_length(beside), beside, name);
    bool fits = snprintf(path, PATH_MAX, "%s", joined) < PATH_MAX;
    free(joined);
    errno = ENAMETOOLONG;
    if (!fits) fail_to_open(out);
}

/* Finds the file to replace. Symbolic links are followed, even to a file that does not exist yet, so that
 * the rename replaces the file and not the link. */
static void find_target(destination *d, const char *path)
{
    char link[PATH_MAX];
    set_path(&d->out, d->target, "", path);
    for (ssize_t length; (length = readlink(d->target, link, sizeof link - 1)) > 0;) {
        link[length] = '\0';
        set_path(&d->out, d->target, d->target, link);
    }
    set_path(&d->out, link, d->target, ".");
    if (stat(link, &d->folder)) fail_to_open(&d->out);
}

static bool same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static void protect_input(const destination *d, const char *path)
{
    struct stat input;
    if (!path || (strcmp(path, "-") != 0 ? stat(path, &input) : fstat(STDIN_FILENO, &input))) return;
    if (S_ISDIR(input.st_mode) && d->file.st_mode && same_inode(&input, &d->folder))
        fail(GK_BAD_USAGE, "writing %s would overwrite a file of the input %s", d->out.name, path);
    if (S_ISREG(input.st_mode) && same_inode(&input, &d->file))
        fail(GK_BAD_USAGE, "writing %s would overwrite the input %s", d->out.name, path);
}

/* Whether two outputs are the same file. They may share a descriptor or a device, since they are written
 * one after another. */
static bool collide(const destination *a, const destination *b)
{
    if (!*a->target && !*b->target) return false;
    if (a->file.st_mode || b->file.st_mode) return same_inode(&a->file, &b->file);
    return same_inode(&a->folder, &b->folder) && !strcmp(basename(a->target), basename(b->target));
}

static void protect_others(const destination *d, const options *opts)
{
    protect_input(d, opts->program);
    protect_input(d, opts->value[OPT_LANES]);
    for (size_t i = 0; i < opts->data_count; i++) protect_input(d, opts->data[i]);
    for (size_t i = 0; i < opts->pair_count; i++)
        if (opts->pairs[i].id != OPT_PARAM) protect_input(d, opts->pairs[i].value);
    for (const destination *other = destinations; other < d; other++)
        if (collide(d, other))
            fail(GK_BAD_USAGE, "--%s %s would overwrite %s, which is an output too", OPTIONS[d->id].name,
                 d->out.name, other->out.name);
}

static int open_temporary(destination *d)
{
    if (d->file.st_mode && access(d->target, W_OK)) return -1;
    set_path(&d->out, d->temporary, d->target, ".gkrun-XXXXXX");
    d->unfinished = 1;
    int fd = mkostemp(d->temporary, O_CLOEXEC);
    if (fd < 0) return -1;
    mode_t mask = umask(0);
    umask(mask);
    /* Owners and modes are kept where the user may do so and the file system has them. */
    if (d->file.st_mode && fchown(fd, d->file.st_uid, d->file.st_gid)) errno = 0;
    fchmod(fd, d->file.st_mode ? d->file.st_mode & 0777 : 0666 & ~mask);
    return fd;
}

static int open_path(destination *d, const char *path, const options *opts)
{
    int fd = descriptor_named(path);
    if (fd >= 0) {
        if (fstat(fd, &d->file)) return -1;
        protect_others(d, opts);
        /* Only inherited descriptors may be named. Those that gkrun opened itself are close-on-exec. */
        bool usable = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY && !(fcntl(fd, F_GETFD) & FD_CLOEXEC);
        errno = EBADF;
        return usable ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    }
    if (stat(path, &d->file) && errno != ENOENT) return -1;
    if (d->file.st_mode && !S_ISREG(d->file.st_mode)) return open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    find_target(d, path);
    protect_others(d, opts);
    return open_temporary(d);
}

static void choose_format(output *out, const char *path, const char *asked)
{
    static const char *const names[] = {"table", "csv", "json", "npy"};
    static const char *const extensions[] = {".txt", ".csv", ".json", ".npy"};
    for (format f = 0; f < COUNT(names); f++) {
        if (asked ? strcmp(asked, names[f]) != 0 : !text_ends_with(path, extensions[f])) continue;
        out->format = f;
        out->chosen = true;
        return;
    }
    if (asked) fail(GK_BAD_USAGE, "--format takes table, csv, json or npy, not '%s'", asked);
    out->format = terminal_width(out->stream) ? FORMAT_TABLE : FORMAT_CSV;
}

output *output_open(const options *opts, option_id id)
{
    const char *path = !opts->value[id] && id == OPT_OUTPUT ? "-" : opts->value[id];
    if (!path || !*path) return NULL;
    if (!opened) {
        hold_standard_descriptors();
        arrange_cleanup();
    }
    destination *d = &destinations[opened++];
    d->id = id;
    d->out.name = strcmp(path, "-") != 0 ? path : "standard output";
    int fd = open_path(d, path, opts);
    if (fd < 0 || !(d->out.stream = fdopen(fd, "w"))) fail_to_open(&d->out);
    setvbuf(d->out.stream, d->buffer, _IOFBF, sizeof d->buffer);
    d->out.is_own = d->unfinished;
    choose_format(&d->out, path, opts->value[OPT_FORMAT]);
    if (d->out.format == FORMAT_NPY && id != OPT_TIMINGS && terminal_width(d->out.stream))
        fail(GK_BAD_USAGE, "npy is binary, and %s is a terminal; name a file with -o", d->out.name);
    return &d->out;
}

/* ---- Finishing -------------------------------------------------------------------------------------- */

void output_check(const output *out)
{
    if (ferror_unlocked(out->stream)) fail_to_write(out, GK_BAD_MACHINE);
}

void output_seek(const output *out, int whence)
{
    if (fseeko(out->stream, 0, whence)) fail_to_write(out, GK_BAD_MACHINE);
}

void output_finish(output *out)
{
    if (!out) return;
    destination *d = (destination *)out;
    progress_erase();
    output_check(out);
    if (fclose(out->stream) || (d->unfinished && rename(d->temporary, d->target)))
        fail_to_write(out, GK_BAD_MACHINE);
    d->unfinished = 0;
}

void output_write_file(const options *opts, option_id id, const char *path, const char *text)
{
    options own = *opts;
    own.value[id] = path;
    output *out = output_open(&own, id);
    if (text) {
        fputs(text, out->stream);
        output_finish(out);
    } else {
        fclose(out->stream);
        if (((destination *)out)->unfinished) unlink(((destination *)out)->temporary);
    }
    destinations[--opened] = (destination){0};
}
