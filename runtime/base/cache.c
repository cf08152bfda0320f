/* An entry is a file named after its key: a checksum, then the bytes. It appears by a rename, so that any
 * number of processes can share the folder. */
#include "runtime/base/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define SUFFIX ".gkc"
enum { KEY_DIGITS = 32, DEFAULT_MB = 512, LARGEST_ENTRY = 1 << 30, DISK_BLOCK = 4096, DRAFT_SECONDS = 3600 };

gk_cache_key gk_cache_mix(gk_cache_key before, const void *bytes, size_t size)
{
    XXH128_hash_t pair[2] = {{before.low, before.high}, XXH3_128bits(bytes, size)};
    XXH128_hash_t hash = XXH3_128bits(pair, sizeof pair);
    return (gk_cache_key){hash.low64, hash.high64};
}

static char *folder(gk_task *task)
{
    const char *own = getenv("GK_CACHE_DIR"), *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (own && *own) return gk_format(task, "%s", own);
    if (base && *base == '/') return gk_format(task, "%s/gk", base);
    return home && *home ? gk_format(task, "%s/.cache/gk", home) : NULL;
}

static char *path_of(gk_task *task, gk_cache_key key)
{
    const char *place = folder(task);
    return place ? gk_format(task, "%s/%016" PRIx64 "%016" PRIx64 SUFFIX, place, key.high, key.low) : NULL;
}

void *gk_cache_read(gk_task *task, gk_cache_key key, size_t *size)
{
    const char *path = path_of(task, key);
    struct stat status;
    gk_cache_key sum;
    if (!path || stat(path, &status) || !S_ISREG(status.st_mode) || (size_t)status.st_size < sizeof sum ||
        status.st_size > LARGEST_ENTRY)
        return NULL;
    *size = (size_t)status.st_size - sizeof sum;
    char *bytes = GK_NEW(task, char, *size);
    FILE *file = fopen(path, "rbe");
    if (!file) return NULL;
    bool whole = fread(&sum, sizeof sum, 1, file) == 1 && fread(bytes, 1, *size, file) == *size;
    futimens(fileno(file), NULL); /* marks it as used */
    fclose(file);
    gk_cache_key found = gk_cache_mix(key, bytes, *size);
    return whole && found.low == sum.low && found.high == sum.high ? bytes : NULL;
}

const char *gk_cache_write(gk_task *task, gk_cache_key key, const void *bytes, size_t size)
{
    char *path = path_of(task, key);
    if (!path) return "neither GK_CACHE_DIR nor HOME is set";
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
    char *draft = gk_format(task, "%s.XXXXXX", path);
    gk_cache_key sum = gk_cache_mix(key, bytes, size);
    int file = mkostemp(draft, O_CLOEXEC);
    errno = file < 0 ? errno : ENOSPC; /* a short write sets none */
    bool stored =
        file >= 0 && write(file, &sum, sizeof sum) == sizeof sum && write(file, bytes, size) == (ssize_t)size;
    stored = file >= 0 && !close(file) && stored && !rename(draft, path);
    if (stored) return NULL;
    int cause = errno;
    if (file >= 0) unlink(draft);
    return gk_format(task, "%s: %s", folder(task), strerror(cause));
}

typedef struct {
    const char *path;
    struct timespec used;
    double bytes;
} entry;

typedef struct {
    const char *place;
    DIR *folder;
    GK_LIST(entry) entries;
} listing;

/* Only gk's own files: the folder may be one that the user keeps other things in. A draft counts once it is
 * too old for its process to be writing it. */
static void list_entries(gk_task *task, void *arg)
{
    listing *l = arg;
    for (const struct dirent *file; (file = readdir(l->folder));) {
        struct stat status;
        const char *name = file->d_name;
        if (strspn(name, "0123456789abcdef") != KEY_DIGITS ||
            strncmp(name + KEY_DIGITS, SUFFIX, strlen(SUFFIX)) != 0)
            continue;
        const char *path = gk_format(task, "%s/%s", l->place, name);
        bool draft = name[KEY_DIGITS + strlen(SUFFIX)];
        if (!stat(path, &status) && (!draft || status.st_mtime < time(NULL) - DRAFT_SECONDS))
            GK_PUSH(task, l->entries) =
                (entry){path, status.st_mtim, (double)GK_MAX(status.st_size, DISK_BLOCK)};
    }
}

static int newest_first(const void *left, const void *right)
{
    const struct timespec *a = &((const entry *)left)->used, *b = &((const entry *)right)->used;
    if (a->tv_sec != b->tv_sec) return a->tv_sec > b->tv_sec ? -1 : 1;
    return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

void gk_cache_trim(gk_task *task)
{
    listing l = {.place = folder(task)};
    if (!l.place || !(l.folder = opendir(l.place))) return;
    gk_fault fault = gk_try(task, list_entries, &l);
    closedir(l.folder);
    if (fault || !l.entries.count) return;
    const char *limit = getenv("GK_CACHE_MB");
    double room = 1e6 * (limit && *limit ? strtod(limit, NULL) : DEFAULT_MB);
    qsort(l.entries.at, l.entries.count, sizeof(entry), newest_first);
    for (size_t i = 0; i < l.entries.count; i++)
        if ((room -= l.entries.at[i].bytes) < 0) unlink(l.entries.at[i].path);
}
