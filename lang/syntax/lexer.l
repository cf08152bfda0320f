/* Text to tokens. The scanner allocates only from the task's arena, so a failure needs no clean-up. */
%option reentrant bison-bridge bison-locations prefix="gk_yy" extra-type="gk_parser *"
%option noyywrap nounput noinput never-interactive noyyalloc noyyrealloc noyyfree nodefault 8bit full

%{
#include "parser.h"

#include <ctype.h>
#include <math.h>

#define YYSTYPE GK_YYSTYPE
#define YYLTYPE GK_YYLTYPE
#define P yyextra
#define YY_USER_ACTION *yylloc = (gk_span){P->offset, P->offset + (uint32_t)yyleng}, P->offset = yylloc->end;
#define YY_FATAL_ERROR(message) ((void)yy_fatal_error, gk_fail(yyget_extra(yyscanner)->task, GK_FAULT_MACHINE, "%s", message))
#define REFUSE(...) gk_fail_at(P->task, P->source, *yylloc, __VA_ARGS__)
#define TEXT(token) return yylval->text = gk_copy_in(P->task, &P->task->arena, yytext, (size_t)yyleng + 1, 1), token

/* A statement continues past a line break inside ( ) or [ ], or if the next line starts with `{` or
 * `else`. */
static bool continues(const gk_parser *p)
{
    const char *rest = p->source->text + p->offset;
    size_t left = p->source->length - p->offset;
    if (p->open.count && p->source->text[p->open.at[p->open.count - 1]] != '{') return true;
    if (left && *rest == '{') return true;
    return left >= 4 && !memcmp(rest, "else", 4) && (left == 4 || !(isalnum((unsigned char)rest[4]) || rest[4] == '_'));
}
%}

blank    [ \t\f\v]|\xc2\xa0
comment  #[^\r\n]*
name     [A-Za-z_][A-Za-z0-9_]*
digits   [0-9]+
exponent [eE][-+]?{digits}
number   ({digits}(\.{digits}?)?|\.{digits}){exponent}?

%%

{blank}+|{comment}                       ;
[\r\n]([\r\n]|{blank}|{comment})*        if (!continues(P)) return yylloc->end = yylloc->start, T_LINE;
";"                                      return ';';

if        return T_IF;
else      return T_ELSE;
for       return T_FOR;
in        return T_IN;
fn        return T_FN;
return    return T_RETURN;
var       return T_VAR;
param     return T_PARAM;
require   return T_REQUIRE;
out       return T_OUT;
result    return T_RESULT;
precision return T_PRECISION;
and       return T_AND;
or        return T_OR;
not       return T_NOT;
when      return T_WHEN;
table     return T_TABLE;
bins      return T_BINS;

{name}(\.[A-Za-z0-9_]+)? { /* spy.close is a column of the aux symbol spy */
    if (yyleng > GK_MAX_NAME) REFUSE("a name is at most %d characters long", GK_MAX_NAME);
    TEXT(T_NAME);
}

{digits}".." |
{number} {
    if (yyleng > 2 && yytext[yyleng - 2] == '.' && yytext[yyleng - 1] == '.') { /* 1..3 is a range */
        yyless(yyleng - 2);
        yylloc->end = P->offset -= 2;
    }
    yylval->number = strtod(yytext, NULL);
    if (isinf(yylval->number)) REFUSE("this number is too large");
    return T_NUMBER;
}

[-+*/]=                 yytext[1] = 0; TEXT(T_UPDATE);
"<"|"<="|">"|">="|"=="|"!=" TEXT(T_COMPARE);
"**"                    return T_POWER;
".."                    return T_DOTS;
[-+*/%?:,=]             return *yytext;
[([{]                   GK_PUSH(P->task, P->open) = yylloc->start; return *yytext;
[)\]}]                  P->open.count -= P->open.count > 0; return *yytext;

"//"                    REFUSE("'//' means nothing here: a comment starts with #, and whole division is floor(a / b)");
"/*"                    REFUSE("a comment starts with #");
"&"|"&&"                REFUSE("write 'and' for '%s'", yytext);
"|"|"||"                REFUSE("write 'or' for '%s'", yytext);
"!"|"~"                 REFUSE("write 'not' for '%s'", yytext);
"^"                     REFUSE("write '**' for a power");
":="                    REFUSE("write '=' to assign");
"."                     REFUSE("unexpected '.'; only a second symbol's column has one, as in spy.close");
["']                    REFUSE("gk has no text, only numbers; a column is named bare, as in adj_close");
\xff\xfe|\xfe\xff       REFUSE("this file is UTF-16; save it as UTF-8");
\xe2\x88\x92|\xe2\x80[\x90-\x95] REFUSE("'%s' is a typographic dash; write '-'", yytext);
[!-~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3} REFUSE("unexpected character '%s'", yytext);
.                       REFUSE("unexpected byte 0x%02x; a program is UTF-8 text", (unsigned char)*yytext);
<<EOF>>                 *yylloc = (gk_span){P->offset, P->offset}; return T_END;

%%

void *yyalloc(yy_size_t size, yyscan_t scanner)
{
    return GK_NEW(yyget_extra(scanner)->task, char, size);
}

/* flex grows its input buffer and its stack of buffers, but gk gives it one buffer that holds everything. */
void *yyrealloc(void *old, yy_size_t size, yyscan_t scanner)
{
    (void)old;
    gk_fail(yyget_extra(scanner)->task, GK_FAULT_MACHINE, "the scanner asked to grow to %zu bytes", size);
}

void yyfree(void *memory, yyscan_t scanner)
{
    (void)memory, (void)scanner;
}

static yyscan_t start_scanner(gk_parser *parser)
{
    const gk_source *source = parser->source;
    if (source->length > GK_MAX_SOURCE)
        gk_fail(parser->task, GK_FAULT_INPUT, "%s: error: a program is at most %d MiB long", source->name, GK_MAX_SOURCE >> 20);
    yyscan_t scanner;
    yylex_init_extra(parser, &scanner);
    yy_scan_bytes(source->text, (int)source->length, scanner);
    return scanner;
}

const gk_ast *gk_parse(gk_task *task, const gk_source *source)
{
    gk_parser parser = {.task = task, .source = source};
    gk_yyparse(start_scanner(&parser), &parser);
    return parser.program;
}

size_t gk_scan_numbers(gk_task *task, const gk_source *source, gk_span *spans, double *values, size_t most)
{
    gk_parser parser = {.task = task, .source = source};
    yyscan_t scanner = start_scanner(&parser);
    size_t count = 0;
    YYSTYPE value;
    for (int token; count < most && (token = yylex(&value, &spans[count], scanner)) != T_END;)
        if (token == T_NUMBER) values[count++] = value.number;
    return count;
}
