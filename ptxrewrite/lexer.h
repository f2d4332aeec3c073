/* Splits PTX text into tokens. An opcode is a name followed by dotted words, as is %tid.x. */
#ifndef PKFT_PTXREWRITE_LEXER_H
#define PKFT_PTXREWRITE_LEXER_H

#include <stdbool.h>
#include <stdint.h>

/* A token of one punctuation character has that character as its kind. */
enum token_kind {
    TOKEN_END = 0,
    TOKEN_NAME = 256,
    TOKEN_DOTTED, /* .global, .L2::128B, .2d */
    TOKEN_INTEGER,
    TOKEN_F32,
    TOKEN_F64,
    TOKEN_STRING,
    TOKEN_SHIFT_LEFT,
    TOKEN_SHIFT_RIGHT,
    TOKEN_AT_MOST,
    TOKEN_AT_LEAST,
    TOKEN_EQUAL,
    TOKEN_UNEQUAL,
    TOKEN_AND,
    TOKEN_OR,
    TOKEN_INVALID,
};

struct token {
    int kind;
    const char *text; /* with any dot or quotes */
    uint32_t length;
    uint32_t line, column; /* from 1 */
    uint32_t hash;         /* of a name, or of a dotted word without its dot */
    uint64_t value;        /* an integer, or a float's bits */
    bool is_unsigned;
    const char *problem; /* what is wrong with an invalid token */
};

struct lexer {
    const char *next, *line_start;
    uint32_t line;
};

/* `text` ends with a NUL. */
void lexer_start(struct lexer *lexer, const char *text);
void lexer_next(struct lexer *lexer, struct token *token);

/* The hash that a name of this spelling has in its token. */
uint32_t lexer_hash(const char *text, uint32_t length);

#endif
