/* See text.h. */
#include "runtime/base/text.h"

bool gk_listed(const char *list, const char *word)
{
    for (; *list; list = gk_next_item(list))
        if (gk_item_matches(list, word)) return true;
    return false;
}

const char *gk_quote_text(gk_task *task, const char *text)
{
    int length = (int)strnlen(text, 48);
    while (length && (text[length] & 0xC0) == 0x80) length--; /* cut between characters */
    return gk_printable(gk_format(task, "'%.*s%s'", length, text, text[length] ? "..." : ""));
}

char *gk_printable(char *text)
{
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7F) *c = '?';
    return text;
}
