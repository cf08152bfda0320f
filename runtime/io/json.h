/* JSON files. */
#pragma once

#include "runtime/io/rows.h"

/* Whether a text opens an array or an object, and not a CSV header such as [Date],[Close]. */
bool gk_starts_json(const char *text);

/* Parses the file, and gives the table that it holds as columns of text. */
const gk_frame *gk_read_json(gk_reader *reader, gk_rows *rows);
