/* A .bin file: records of floats with no header, whose type has to be judged from the values. */
#include "runtime/io/binary.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

/* Evidence for whether a .bin holds float32 or float64. It counts a sample of 8-byte words, each read both
 * as one float64 and as two float32. */
typedef struct {
    size_t words;    /* those that are neither 0 nor NaN as float64 */
    size_t sensible; /* the float64 has a plausible size */
    size_t hollow;   /* the first float32 is 0, as it is in a float64 of few digits */
    size_t uneven;   /* the two float32 are wildly apart, as they are in a float64 of many digits */
    size_t alike;    /* the two are within a factor of 2 */
    size_t absurd;   /* either float32 has an implausible size */
    size_t bytes, letters;
} census;

static bool is_absurd(float value)
{
    return value != 0 && (fabsf(value) < 1e-25F || fabsf(value) > 1e25F) && isfinite(value);
}

static void count_word(census *seen, const unsigned char *bytes, double gap)
{
    double f64;
    float f32[2];
    memcpy(&f64, bytes, 8);
    memcpy(f32, bytes, 8);
    for (int i = 0; i < 8; i++) seen->letters += isprint(bytes[i]) || isspace(bytes[i]);
    seen->bytes += 8;
    if (f64 == 0 || !isfinite(f64)) return;
    double ratio = fabs((double)f32[0] / f32[1]);
    seen->words++;
    seen->sensible += fabs(f64) > 1e-15 && fabs(f64) < 1e19;
    seen->hollow += f32[0] == 0;
    seen->uneven += f32[0] != 0 && (ratio > gap || ratio < 1 / gap);
    seen->alike += ratio > 0.5 && ratio < 2;
    seen->absurd += is_absurd(f32[0]) || is_absurd(f32[1]);
}

/* A .bin does not record its type, so this refuses one whose values do not look like the type assumed. */
static void check_type(gk_reader *reader, size_t width, size_t size)
{
    enum { BLOCKS = 16, BLOCK = 4096 };
    census seen = {0};
    int64_t stride = GK_MAX(reader->file.size / BLOCKS / 8 * 8, BLOCK);
    for (int64_t offset = 0; offset < reader->file.size; offset += stride) {
        unsigned char block[BLOCK];
        ssize_t count = pread(reader->file.descriptor, block, BLOCK, offset);
        if (!offset && count >= 6 && !memcmp(block, "\x93NUMPY", 6))
            gk_read_fail(reader, 0, "this is a .npy file: give it that extension");
        for (ssize_t i = 0; i + 8 <= count; i += 8) count_word(&seen, block + i, width == 1 ? 1e4 : 1e9);
    }
    if (!seen.words) return;
    double words = (double)seen.words;
    bool f64 = reader->file.size % 8 == 0 && (double)seen.sensible >= 0.95 * words &&
               ((double)seen.uneven >= 0.2 * words || (double)(seen.uneven + seen.hollow) >= 0.9 * words);
    if (size == 8 && seen.words >= 4 && (double)seen.alike >= 0.5 * words && !f64)
        gk_read_warn(reader, 0, "the values look like float32, but --dtype f64 was given");
    if (reader->dtype) return;
    if (f64)
        gk_read_fail(reader, 0,
                     "the values look like float64, which is NumPy's default, and a .bin is read as float32: "
                     "pass --dtype f64 (or --dtype f32 if they are float32)");
    if (seen.letters == seen.bytes && seen.absurd + seen.uneven > 0 && seen.bytes >= 32)
        gk_read_fail(reader, 0, "this is text, and a .bin is read as float32: name it .csv");
    if ((double)seen.absurd >= 0.25 * words)
        gk_read_fail(
            reader, 0,
            "the values do not look like little-endian float32: pass --dtype f64 if they are float64, "
            "--dtype f32 to read them as they are, or save a .npy");
}

void gk_read_bin(gk_reader *reader)
{
    size_t width = GK_MAX(reader->columns.count, 1);
    size_t size = reader->dtype && !strcmp(reader->dtype, "f64") ? 8 : 4;
    if (reader->file.size < 0) gk_read_fail(reader, 0, "a .bin must be a regular file");
    check_type(reader, width, size);
    if ((size_t)reader->file.size % (width * size))
        gk_read_fail(reader, 0,
                     "%" PRId64 " bytes is not a whole number of records of %zu float%zu: "
                     "check --columns and --dtype, and that the file is complete",
                     reader->file.size, width, 8 * size);
    gk_array array = {.rows = (size_t)reader->file.size / (width * size)};
    for (size_t i = 0; i < width; i++)
        GK_PUSH(reader->task, array.fields) = (gk_field){.name = "close", .kind = 'f', .size = size};
    reader->table->headerless = true;
    gk_read_array(reader, &array);
}
