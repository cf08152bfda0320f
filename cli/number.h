/* Numbers in the fewest digits that read back to the same bits. */
#ifndef NUMBER_H
#define NUMBER_H

#include <stddef.h>
#include <stdint.h>

enum { NUMBER_ROOM = 32 };

/* Each writes a terminated string and returns its length. */
size_t number_write_f64(char *out, double value);
size_t number_write_f32(char *out, float value);
size_t number_write_i64(char *out, int64_t value);

#endif
