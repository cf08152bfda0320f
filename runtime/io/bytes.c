/* The bytes of a file. libarchive recognizes and unpacks those that are compressed or hold other files. */
#include "runtime/io/reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Prices shrink by 3 to 30 times. Past its first ANY_RATIO_SIZE bytes, a file that unpacks by more than
 * MOST_RATIO is refused, since it could take all the memory. */
enum { BLOCK = 64 << 10, ANY_RATIO_SIZE = 32 << 20, MOST_RATIO = 200 };

/* NOLINTBEGIN(bugprone-reserved-identifier) */
/* Debian's static Jansson and bzip2 refer to the standard streams in a way that cannot be linked into a
 * shared library. gk calls nothing that uses them, and the installed libraries redirect them here with
 * --wrap. */
FILE *__wrap_stdin, *__wrap_stdout, *__wrap_stderr;

/* These stand in for a static libarchive's tables of ciphers, which would bring in Nettle, under the LGPL. It
 * uses them only once it has a passphrase, and gk gives it none. */
void *const __archive_cryptor[1] = {NULL}, *const __archive_hmac[1] = {NULL};
/* NOLINTEND(bugprone-reserved-identifier) */

void gk_fail_on_errno(gk_reader *reader)
{
    int code = errno;
    bool machine = code == ENOMEM || code == EMFILE || code == ENFILE || code == EIO;
    char text[128];
    gk_fail(reader->task, machine ? GK_FAULT_MACHINE : GK_FAULT_INPUT, "%s: error: cannot read it: %s",
            reader->name, strerror_r(code, text, sizeof text));
}

void gk_open_file(gk_reader *reader, const char *path)
{
    struct stat status;
    gk_file *file = &reader->file;
    *file = (gk_file){.descriptor = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC)
                                                           : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)};
    if (file->descriptor < 0 || fstat(file->descriptor, &status)) gk_fail_on_errno(reader);
    file->size = S_ISREG(status.st_mode) ? status.st_size : -1;
}

void gk_close_file(gk_file *file)
{
    if (file->descriptor >= 0) close(file->descriptor);
    file->descriptor = -1;
}

static void report_progress(gk_reader *reader, const gk_file *file)
{
    gk_report_progress(reader->task, reader->ctx,
                       file->size > 0 ? GK_MIN((double)file->done / (double)file->size, 1) : NAN);
}

/* Reads what has arrived, and gives 0 only at the end. */
static size_t read_some(gk_reader *reader, gk_file *file, void *bytes, size_t count)
{
    enum { STEP = 8 << 20, PATIENCE_MS = 100 };
    for (;;) {
        report_progress(reader, file);
        if (file->size < 0 && poll(&(struct pollfd){file->descriptor, POLLIN, 0}, 1, PATIENCE_MS) <= 0)
            continue;
        ssize_t got = read(file->descriptor, bytes, GK_MIN(count, STEP));
        if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
        if (got < 0) gk_fail_on_errno(reader);
        file->done += got;
        return (size_t)got;
    }
}

/* ---- Unpacking -------------------------------------------------------------------------------------- */

typedef struct {
    gk_reader *reader;
    size_t count;
    char bytes[BLOCK];
} block;

static void fill_block(gk_task *task, void *user)
{
    (void)task;
    block *b = user;
    b->count = read_some(b->reader, &b->reader->packed, b->bytes, BLOCK);
}

/* A failure must not unwind through libarchive, so it waits in the task until `check` is called. */
static la_ssize_t give_block(struct archive *archive, void *user, const void **bytes)
{
    (void)archive;
    block *b = user;
    *bytes = b->bytes;
    return b->reader->task->fault || gk_try(b->reader->task, fill_block, b) ? -1 : (la_ssize_t)b->count;
}

static la_int64_t seek(struct archive *archive, void *user, la_int64_t offset, int whence)
{
    (void)archive;
    off_t position = lseek(((block *)user)->reader->packed.descriptor, offset, whence);
    return position < 0 ? ARCHIVE_FATAL : position;
}

static void check(gk_reader *reader, bool failed)
{
    gk_task *task = reader->task;
    if (task->fault) gk_fail(task, task->fault, "%s", task->message);
    if (failed && (errno == ENOMEM || archive_errno(reader->archive) == ENOMEM))
        gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    const char *cause = failed ? archive_error_string(reader->archive) : NULL;
    if (failed)
        gk_read_fail(reader, 0, "cannot unpack it, so it may be damaged or incomplete: %s",
                     gk_printable(gk_format(task, "%s", cause ? cause : "the data ends early")));
    int64_t size = GK_MAX(reader->unpacked, archive_filter_bytes(reader->archive, 0));
    const gk_file *packed = reader->outer.archive ? &reader->outer.packed : &reader->packed;
    size += reader->outer.unpacked;
    if (size > ANY_RATIO_SIZE && size / MOST_RATIO > packed->done)
        gk_read_fail(reader, 0,
                     "it unpacks to more than %d times its size; if that is right, unpack it first",
                     MOST_RATIO);
}

void gk_start_unpacking(gk_reader *reader)
{
    static int (*const supports[])(struct archive *) = {
        archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
        archive_read_support_filter_zstd, archive_read_support_filter_lz4,   archive_read_support_format_zip,
        archive_read_support_format_7zip, archive_read_support_format_tar,   archive_read_support_format_raw,
        archive_read_support_format_empty};
    block *b = GK_NEW(reader->task, block, 1);
    b->reader = reader;
    if (reader->archive) {
        reader->outer.packed = reader->packed;
        reader->outer.archive = reader->archive;
        reader->outer.entry = reader->entry;
        reader->outer.unpacked = reader->unpacked;
        reader->entry = NULL;
    }
    reader->packed = reader->file;
    reader->file.descriptor = -1;
    reader->unpacked = reader->checksum = 0;
    errno = 0;
    if (!(reader->archive = archive_read_new()) || !(reader->entry = archive_entry_new2(reader->archive)))
        gk_fail(reader->task, GK_FAULT_MACHINE, "out of memory");
    for (size_t i = 0; i < GK_COUNT(supports); i++)
        check(reader, supports[i](reader->archive) < ARCHIVE_WARN);
    if (reader->packed.size >= 0 && !lseek(reader->packed.descriptor, 0, SEEK_CUR))
        archive_read_set_seek_callback(reader->archive, seek);
    archive_read_set_read_callback(reader->archive, give_block);
    check(reader, archive_read_set_callback_data(reader->archive, b) ||
                      archive_read_open1(reader->archive) < ARCHIVE_WARN ||
                      archive_errno(reader->archive) == ENOMEM); /* the file would then seem empty */
}

void gk_stop_unpacking(gk_reader *reader)
{
    if (reader->entry) archive_entry_free(reader->entry);
    archive_read_free(reader->archive);
    gk_close_file(&reader->packed);
    if (reader->outer.archive) reader->packed = reader->outer.packed;
    reader->archive = reader->outer.archive;
    reader->entry = reader->outer.entry;
    reader->unpacked += reader->outer.unpacked;
    memset(&reader->outer, 0, sizeof reader->outer);
}

static bool is_lone_gzip(const gk_reader *reader)
{
    return archive_format(reader->archive) == ARCHIVE_FORMAT_RAW &&
           archive_filter_count(reader->archive) == 2 &&
           archive_filter_code(reader->archive, 0) == ARCHIVE_FILTER_GZIP;
}

/* libarchive verifies the checksum of every format but gzip. A gzip file ends with the checksum and the size
 * of its last part, which is nearly always all of it. */
static void verify_gzip(gk_reader *reader)
{
    uint32_t end[2];
    if (pread(reader->packed.descriptor, end, sizeof end, reader->packed.size - 8) == sizeof end &&
        end[1] == (uint32_t)reader->unpacked && end[0] != reader->checksum)
        gk_read_fail(reader, 0, "it is damaged: its checksum is wrong");
}

static size_t unpack_some(gk_reader *reader, void *bytes, size_t count)
{
    errno = 0;
    la_ssize_t got = archive_read_data(reader->archive, bytes, count);
    check(reader, got < 0);
    reader->unpacked += got;
    if (archive_filter_count(reader->archive) > 1) report_progress(reader, &reader->packed);
    if (!is_lone_gzip(reader)) return (size_t)got;
    if (got) reader->checksum = (uint32_t)crc32_z(reader->checksum, bytes, (size_t)got);
    if (!got) verify_gzip(reader);
    return (size_t)got;
}

size_t gk_read_bytes(gk_reader *reader, void *bytes, size_t count)
{
    size_t got = 0;
    for (size_t step = 1; step && got < count && !(got && reader->follower); got += step)
        step = reader->file.descriptor < 0
                   ? unpack_some(reader, (char *)bytes + got, count - got)
                   : read_some(reader, &reader->file, (char *)bytes + got, count - got);
    return got;
}

const char *gk_next_member(gk_reader *reader)
{
    struct archive *archive = reader->archive;
    struct archive_entry *entry = reader->entry;
    for (;;) {
        /* What is left of the last file is read and not skipped, so that it counts towards the limit. */
        char rest[4096];
        while (archive_file_count(archive) && unpack_some(reader, rest, sizeof rest)) {
        }
        /* libarchive gives paths in the encoding of the locale, and none that it cannot write in that. */
        locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), own = uselocale(utf8);
        errno = 0;
        int status = archive_read_next_header2(archive, entry);
        const char *path =
            status == ARCHIVE_OK || status == ARCHIVE_WARN ? archive_entry_pathname(entry) : NULL;
        uselocale(own);
        if (utf8) freelocale(utf8);
        check(reader, status < 0 && status != ARCHIVE_WARN);
        if (archive_format(archive) == ARCHIVE_FORMAT_EMPTY) gk_read_fail(reader, 0, "the file is empty");
        if (status == ARCHIVE_EOF) return NULL;
        if (archive_format(archive) == ARCHIVE_FORMAT_RAW) return "";
        if (archive_entry_is_encrypted(entry)) gk_read_fail(reader, 0, "it is encrypted; unpack it first");
        if (archive_entry_filetype(entry) == AE_IFREG)
            return gk_printable(gk_format(reader->task, "%s", path && *path ? path : "?"));
    }
}

void gk_unpack_whole(gk_reader *reader)
{
    char *bytes = GK_NEW(reader->task, char, BLOCK);
    gk_file *file = &reader->file;
    *file = (gk_file){.descriptor = memfd_create("gk", MFD_CLOEXEC)};
    if (file->descriptor < 0) gk_fail_on_errno(reader);
    for (size_t got; (got = unpack_some(reader, bytes, BLOCK)); file->size += (int64_t)got)
        if (pwrite(file->descriptor, bytes, got, file->size) != (ssize_t)got)
            gk_fail(reader->task, GK_FAULT_MACHINE, "out of memory");
}
