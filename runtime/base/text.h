/* Lists of words, and text that came from a file. */
#pragma once

#include "lang/base/task.h"

static inline const char *gk_copy_text(gk_task *task, gk_arena *arena, const char *text)
{
    return gk_copy_in(task, arena, text, strlen(text) + 1, 1);
}

/* Quotes text from a file for a message, shortened and with no control characters. gk_printable replaces
 * those in place. */
const char *gk_quote_text(gk_task *task, const char *text);
char *gk_printable(char *text);

/* Whether `word` is in a list such as "date time unnamed_* ". A space follows each item, and a star
 * matches any ending. */
bool gk_listed(const char *list, const char *word);

/* These walk such a list. */
static inline const char *gk_next_item(const char *item)
{
    return strchr(item, ' ') + 1;
}

static inline bool gk_item_matches(const char *item, const char *word)
{
    while (*item != ' ' && *item != '*' && *item == *word) item++, word++;
    return *item == '*' || (*item == ' ' && !*word);
}
