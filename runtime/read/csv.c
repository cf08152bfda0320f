/* A CSV file with a header over rows of numbers, and perhaps a date first, into columns. */
#include "rows.h"
#include "times.h"

#include <math.h>
#include <stdlib.h>

void gk_read_csv(gk_reader *reader)
{
    gk_task *task = reader->task;
    gk_table *table = reader->table;
    gk_rows *rows = gk_rows_open(reader);
    gk_sample sample = gk_rows_sample(rows, ',', 2, false);
    if (sample.count < 2) gk_refuse(reader, 0, "the file has no bars");
    size_t width = sample.at[0].count, count = 0, room = 0;
    gk_stamp stamp;
    bool timed = !reader->plain && gk_scan_date(sample.at[1].cells[0], &stamp) && !stamp.open.second;
    gk_block **blocks = GK_NEW(task, gk_block *, width);
    bool *text = GK_NEW(task, bool, width);
    for (size_t i = 0; i < width; i++) blocks[i] = gk_table_block(task, table);
    gk_next_row(rows);
    for (const gk_row *row; (row = gk_next_row(rows)); count++) {
        if (count == room) {
            room = 2 * room + 256;
            for (size_t i = 0; i < width; i++) gk_block_resize(task, blocks[i], room, 8);
        }
        if (timed && !gk_scan_date(row->cells[0], &stamp)) gk_refuse(reader, row->line, "not a date");
        if (timed) ((int64_t *)blocks[0]->at)[count] = stamp.local;
        for (size_t i = timed; i < width; i++) {
            const char *cell = gk_cell(row, i);
            char *end;
            double value = strtod(cell, &end);
            if (*end && !reader->plain)
                gk_refuse(reader, row->line, "%s is not a number", gk_quote(reader, cell));
            text[i] |= *end;
            ((double *)blocks[i]->at)[count] = *cell ? value : NAN;
        }
    }
    table->rows = count;
    if (timed) table->times = blocks[0]->at;
    for (size_t i = timed; i < width; i++)
        if (!text[i]) gk_table_append_header(task, table, sample.at[0].cells[i], GK_F64, blocks[i]->at);
    if (!reader->plain) gk_finish_bars(reader, NULL);
}
