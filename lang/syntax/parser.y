/* Tokens to a syntax tree. */
%require "3.6"
%define api.pure full
%define api.prefix {gk_yy}
%define api.token.prefix {T_}
%define api.location.type {gk_span}
%define parse.error custom
%define lr.type canonical-lr /* never reduces on a bad token, so the list of expected tokens is exact */
%locations
%expect 0
%param {void *scanner}
%parse-param {gk_parser *p}

%code requires {
#include "lang/syntax/ast.h"
}

%code {
#include <string.h>

int gk_yylex(GK_YYSTYPE *value, gk_span *span, void *scanner);

#define YYMAXDEPTH (8 * GK_MAX_DEPTH)
#define YYINITDEPTH YYMAXDEPTH /* the stack never grows, so there is nothing to free when an error unwinds */
#define YYLLOC_DEFAULT(span, parts, n) \
    (span) = (gk_span){(n) ? YYRHSLOC(parts, 1).start : YYRHSLOC(parts, 0).end, YYRHSLOC(parts, n).end}
#define gk_yyerror(span, scanner, p, message) \
    gk_fail_at((p)->task, (p)->source, *(span), "nested more than %d levels deep; give parts of it names", GK_MAX_DEPTH)

static void need_plain(gk_parser *p, const gk_ast *name)
{
    const char *dot = strchr(name->text, '.');
    if (dot)
        gk_fail_at(p->task, p->source, name->span, "only a second symbol's column has a '.' in its name; write %s for %s", dot + 1, name->text);
}

#define NODE(span, kind, text, a, b, c) gk_ast_new(p, span, GK_AST_##kind, text, a, b, c)
#define OPERATOR(span, text, a, b) NODE(span, OPERATOR, text, a, b, NULL)
#define APPEND(span, list, item) gk_ast_append(p, span, list, item)
}

%union {
    gk_ast *node;
    const char *text;
    double number;
}

%token END 0 "the end of the program" LINE "the end of the line"
%token IF "'if'" ELSE "'else'" FOR "'for'" IN "'in'" FN "'fn'" RETURN "'return'" VAR "'var'" PARAM "'param'"
%token WHEN "'when'" TABLE "'table'" BINS "'bins'"
%token REQUIRE "'require'" OUT "'out'" RESULT "'result'" PRECISION "'precision'"
%token AND "'and'" OR "'or'" NOT "'not'" POWER "'**'" DOTS "'..'"
%token <text> NAME "a name" UPDATE "an assignment" COMPARE "a comparison"
%token <number> NUMBER "a number"
%type <node> statements statement choice block values list start range plain expr exprs arguments argument_list argument
%type <node> formals formal_list formal

%right '?' ':'
%left OR
%left AND
%precedence NOT
%nonassoc COMPARE
%left '+' '-'
%left '*' '/' '%'
%precedence SIGN
%right POWER
%precedence '['

%%

program: statements { p->program = $1; (void)yynerrs; };

statements
    : statement                 { $$ = APPEND(@$, NULL, $1); }
    | statements LINE statement { $$ = APPEND(@$, $1, $3); }
    | statements ';' statement  { $$ = APPEND(@$, $1, $3); }
    ;

statement
    : %empty                        { $$ = NULL; }
    | expr
    | choice
    | exprs '=' expr                { $$ = NODE(@$, ASSIGN, NULL, $1, $3, NULL); }
    | expr UPDATE expr              { $$ = NODE(@$, ASSIGN, $2, APPEND(@1, NULL, $1), $3, NULL); }
    | VAR plain '=' expr            { $$ = NODE(@$, VAR, NULL, $2, $4, NULL); }
    | PARAM plain '=' values        { $$ = NODE(@$, PARAM, NULL, $2, $4, NULL); }
    | REQUIRE expr                  { $$ = NODE(@$, REQUIRE, NULL, $2, NULL, NULL); }
    | FOR plain IN range block      { $$ = NODE(@$, FOR, NULL, $2, $4, $5); }
    | FN plain '(' formals ')' block { $$ = NODE(@$, FN, NULL, $2, $4, $6); }
    | WHEN expr block               { $$ = NODE(@$, WHEN, NULL, $2, $3, NULL); }
    | TABLE plain                   { $$ = NODE(@$, TABLE, NULL, $2, NULL, NULL); }
    | TABLE plain '=' list          { $$ = NODE(@$, TABLE, NULL, $2, $4, NULL); }
    | BINS plain '[' expr ']' start { $$ = NODE(@$, BINS, NULL, $2, $4, $6); }
    | RETURN exprs                  { $$ = NODE(@$, RETURN, NULL, $2, NULL, NULL); }
    | OUT exprs                     { $$ = NODE(@$, OUT, NULL, $2, NULL, NULL); }
    | OUT exprs '=' expr            { $$ = NODE(@$, OUT, NULL, $2, $4, NULL); }
    | RESULT exprs                  { $$ = NODE(@$, RESULT, NULL, $2, NULL, NULL); }
    | RESULT exprs '=' expr         { $$ = NODE(@$, RESULT, NULL, $2, $4, NULL); }
    | PRECISION NAME                { $$ = NODE(@$, PRECISION, NULL, NODE(@2, NAME, $2, NULL, NULL, NULL), NULL, NULL); }
    ;

choice
    : IF expr block             { $$ = NODE(@$, IF, NULL, $2, $3, NULL); }
    | IF expr block ELSE block  { $$ = NODE(@$, IF, NULL, $2, $3, $5); }
    | IF expr block ELSE choice { $$ = NODE(@$, IF, NULL, $2, $3, APPEND(@5, NULL, $5)); }
    ;

block: '{' statements '}' { $$ = $2; };

values: expr | range | list;

list: '[' exprs comma ']' { $$ = $2; };

start: %empty { $$ = NULL; } | '=' expr { $$ = $2; };

range
    : expr DOTS expr           { $$ = NODE(@$, RANGE, NULL, $1, $3, NULL); }
    | expr DOTS expr step expr { $$ = NODE(@$, RANGE, NULL, $1, $3, $5); }
    ;

/* `step` is not reserved. */
step: NAME { if (strcmp($1, "step")) gk_fail_at(p->task, p->source, @1, "expected 'step', not '%s'", $1); };

/* A name with no dot, so not the column of an aux symbol. */
plain: NAME { need_plain(p, $$ = NODE(@$, NAME, $1, NULL, NULL, NULL)); };

expr
    : NAME                    { $$ = NODE(@$, NAME, $1, NULL, NULL, NULL); }
    | NUMBER                  { $$ = NODE(@$, NUMBER, NULL, NULL, NULL, NULL); $$->number = $1; }
    | '(' expr ')'            { $$ = $2; }
    | NAME '(' arguments ')'  { $$ = NODE(@$, CALL, NULL, NODE(@1, NAME, $1, NULL, NULL, NULL), $3, NULL); }
    | expr '[' expr ']'       { $$ = NODE(@$, INDEX, NULL, $1, $3, NULL); }
    | expr '?' expr ':' expr  { $$ = NODE(@$, CHOICE, NULL, $1, $3, $5); }
    | expr OR expr            { $$ = OPERATOR(@$, "or", $1, $3); }
    | expr AND expr           { $$ = OPERATOR(@$, "and", $1, $3); }
    | NOT expr                { $$ = OPERATOR(@$, "not", $2, NULL); }
    | expr COMPARE expr       { $$ = OPERATOR(@$, $2, $1, $3); }
    | expr '+' expr           { $$ = OPERATOR(@$, "+", $1, $3); }
    | expr '-' expr           { $$ = OPERATOR(@$, "-", $1, $3); }
    | expr '*' expr           { $$ = OPERATOR(@$, "*", $1, $3); }
    | expr '/' expr           { $$ = OPERATOR(@$, "/", $1, $3); }
    | expr '%' expr           { $$ = OPERATOR(@$, "%", $1, $3); }
    | expr POWER expr         { $$ = OPERATOR(@$, "**", $1, $3); }
    | '-' expr %prec SIGN     { $$ = OPERATOR(@$, "-", $2, NULL); }
    | '+' expr %prec SIGN     { $$ = OPERATOR(@$, "+", $2, NULL); }
    ;

comma: %empty | ',';

exprs: expr { $$ = APPEND(@$, NULL, $1); } | exprs ',' expr { $$ = APPEND(@$, $1, $3); };

arguments: %empty { $$ = APPEND(@$, NULL, NULL); } | argument_list comma;
argument_list: argument { $$ = APPEND(@$, NULL, $1); } | argument_list ',' argument { $$ = APPEND(@$, $1, $3); };
argument: expr | NAME '=' expr { $$ = NODE(@$, NAMED, $1, $3, NULL, NULL); };

formals: %empty { $$ = APPEND(@$, NULL, NULL); } | formal_list comma;
formal_list: formal { $$ = APPEND(@$, NULL, $1); } | formal_list ',' formal { $$ = APPEND(@$, $1, $3); };
formal
    : plain          { $$ = NODE(@$, NAMED, $1->text, NULL, NULL, NULL); }
    | plain '=' expr { $$ = NODE(@$, NAMED, $1->text, $3, NULL, NULL); }
    | '*'            { $$ = NODE(@$, NAMED, "*", NULL, NULL, NULL); }
    ;

%%

/* What could have come next, leaving out the operators that could always follow a value. */
static const char *expectation(const yypcontext_t *context, gk_parser *p, yysymbol_kind_t found)
{
    static const char *const wanted[YYNTOKENS] = {[YYSYMBOL_NUMBER] = "a value", [YYSYMBOL_IF] = "a statement"};
    yysymbol_kind_t next[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, next, YYNTOKENS);
    bool after_value = false;
    gk_text list = {0};
    for (int i = 0; i < count; i++) {
        if (next[i] == YYSYMBOL_IF && count == 2) return "expected '{' or 'if'";
        if (wanted[next[i]]) return gk_format(p->task, "expected %s", wanted[next[i]]);
        after_value |= next[i] == YYSYMBOL_POWER;
    }
    if (after_value && found == YYSYMBOL_COMPARE) return "comparisons do not chain, so join them with 'and'";
    if (after_value && !strcmp(yysymbol_name(found), "'='")) return "a test for equality is '=='";
    for (int i = 0; i < count; i++) {
        const char *name = yysymbol_name(next[i]);
        if (next[i] == YYSYMBOL_LINE) return after_value ? "expected an operator or the end of the statement" : "expected the end of the statement";
        if (next[i] == YYSYMBOL_YYEOF || (after_value && (name[0] != '\'' || !strchr(")]{:,.", name[1])))) continue;
        gk_print(p->task, &list, "%s%s", list.count ? " or " : "expected ", name);
    }
    return list.count ? list.at : "expected an operator";
}

static int yyreport_syntax_error(const yypcontext_t *context, void *scanner, gk_parser *p)
{
    (void)scanner;
    gk_span span = *yypcontext_location(context);
    yysymbol_kind_t found = yypcontext_token(context);
    const char *text = p->source->text;
    /* Blame an unclosed bracket if one is likely, but not one that the unexpected token itself opens. */
    size_t depth = p->open.count - (p->open.count && p->open.at[p->open.count - 1] == span.start);
    if (depth) {
        uint32_t open = p->open.at[depth - 1];
        bool earlier = gk_line_number(p->source, open) < gk_line_number(p->source, span.start);
        bool starts_statement = found == YYSYMBOL_NAME || (found >= YYSYMBOL_IF && found <= YYSYMBOL_PRECISION);
        if (found == YYSYMBOL_YYEOF || (text[open] != '{' && earlier && starts_statement))
            gk_fail_at(p->task, p->source, (gk_span){open, open + 1}, "this '%c' is not closed", text[open]);
    }
    const char *what = span.end > span.start ? gk_format(p->task, "'%.*s'", (int)GK_MIN(span.end - span.start, 40), text + span.start)
                                             : yysymbol_name(found) + strlen("the ");
    gk_fail_at(p->task, p->source, span, "unexpected %s; %s", what, expectation(context, p, found));
}
