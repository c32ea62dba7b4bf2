/* A PTX module as parsed: declarations, and instructions that still refer to things by name. */
#pragma once

#include "base/source.h"
#include "base/table.h"
#include "ptx/types.h"

typedef enum TermKind {
    TERM_NAME,    /* name, !name or name+value */
    TERM_INTEGER, /* value */
    TERM_FLOAT32, /* value holds the bits */
    TERM_FLOAT64,
    TERM_ADDRESS, /* [items] */
    TERM_VECTOR,  /* {items} */
    TERM_LIST,    /* (items) */
    TERM_PAIR,    /* item|item */
} TermKind;

/* An operand as written. */
typedef struct Term {
    TermKind kind;
    bool negated;
    const char *name;
    uint64_t value;
    struct Term *items;
    size_t count;
} Term;

typedef struct Scope {
    struct Scope *parent;
    Table symbols;
} Scope;

typedef struct Statement {
    const char *opcode; /* with its modifiers: "ld.global.f32" */
    Term *guard;
    Term *terms;
    size_t term_count;
    const Scope *scope;
    SourceId source;
} Statement;

typedef enum SymbolKind {
    SYMBOL_REGISTER,
    SYMBOL_VARIABLE,
    SYMBOL_PARAMETER, /* of the function itself, or its result */
    SYMBOL_LABEL,
    SYMBOL_BRANCH_TARGETS,
    SYMBOL_FUNCTION,
} SymbolKind;

typedef struct Symbol {
    SymbolKind kind;
    const char *name;
    struct Module *module;
    Type type;
    Space space;
    bool external; /* declared here, defined in another module or by the runtime */
    bool visible;  /* to other modules */
    bool managed;
    uint64_t size, alignment;

    /* A register's number, a label's statement, a parameter's position, or the position of a
     * global or constant variable in its module. */
    size_t index;
    size_t register_count; /* of a range such as %r<8>; zero for a single register */
    uint64_t offset;       /* among its function's parameters, call arguments or locals */

    Term *values; /* a variable's initial elements, or the labels of a branch table */
    size_t value_count;
    struct Function *function;
} Symbol;

typedef struct Function {
    Symbol *symbol;
    bool is_kernel;
    Symbol **parameters; /* results first */
    size_t parameter_count, result_count;
    uint64_t parameter_bytes;

    Statement *statements;
    size_t statement_count;
    size_t register_count;
    uint64_t argument_bytes; /* stack for the arguments of the calls that it makes */
    uint64_t local_bytes;    /* stack for its local variables */

    uint64_t max_threads;        /* from __launch_bounds__, or zero */
    uint32_t cluster[3];         /* from __cluster_dims__, or zeros */
    uint64_t max_cluster_blocks; /* from __launch_bounds__, or zero */
    bool needs_cluster;
} Function;

typedef struct Module {
    Arena arena;
    int target; /* 90 for sm_90 and sm_90a */
    Scope scope;
    LIST(Symbol *) variables; /* in global and constant memory */
    LIST(Function *) functions;
    char error[256]; /* empty if the text parsed */
} Module;

/* Always returns a module: check its error. */
Module *module_parse(const char *text);
void module_free(Module *module);

/* Looks outwards from `scope`. For a register, `*number` becomes its number in its function. */
Symbol *scope_find(const Scope *scope, const char *name, size_t *number);
