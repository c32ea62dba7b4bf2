/* Modules, functions and statements. Each function is named for the rule that it reads. */
#include "ptx/parser.h"

#include <stdlib.h>
#include <string.h>

static void push_scope(Parser *parser)
{
    enter_nesting(parser);
    Scope *scope = arena_allocate(&parser->module->arena, sizeof *scope);
    scope->parent = parser->scope;
    parser->scope = scope;
}

static void pop_scope(Parser *parser)
{
    parser->scope = parser->scope->parent;
    parser->nesting--;
}

static void parse_label(Parser *parser, const char *name)
{
    if (accept(parser, ".branchtargets")) {
        Symbol *table = declare(parser, SYMBOL_BRANCH_TARGETS, name);
        table->values = parse_terms(parser, ";", &table->value_count);
    } else if (accept(parser, ".callprototype") || accept(parser, ".calltargets")) {
        skip_past(parser, ';');
    } else {
        declare(parser, SYMBOL_LABEL, name)->index = parser->statements.count;
    }
}

static void parse_statement(Parser *parser)
{
    Statement statement = {.scope = parser->scope, .source = parser->source};
    if (accept(parser, "@")) {
        Term guard = parse_term(parser);
        statement.guard = arena_copy(&parser->module->arena, &guard, sizeof guard);
    }
    statement.opcode = expect_word(parser);
    if (accept(parser, ":")) {
        parse_label(parser, statement.opcode);
        return;
    }
    statement.terms = parse_terms(parser, ";", &statement.term_count);
    LIST_PUSH(parser->statements, statement);
}

static void parse_block(Parser *parser)
{
    uint64_t argument_offset = parser->argument_offset;
    expect(parser, "{");
    push_scope(parser);
    while (!accept(parser, "}")) {
        if (at(parser, "{")) {
            parse_block(parser);
        } else if (accept(parser, ".loc")) {
            parse_location(parser);
        } else if (accept(parser, ".pragma")) {
            skip_past(parser, ';');
        } else if (at_declaration(parser)) {
            parse_declaration(parser, false, false);
        } else if (!accept(parser, ";")) {
            parse_statement(parser);
        }
    }
    pop_scope(parser);
    parser->argument_offset = argument_offset;
}

static void parse_parameter_list(Parser *parser)
{
    if (!accept(parser, "(")) {
        return;
    }
    while (!accept(parser, ")")) {
        Symbol *parameter = parse_parameter(parser);
        LIST_PUSH(parser->parameters, parameter);
        accept(parser, ",");
    }
}

static uint64_t parse_product(Parser *parser)
{
    uint64_t product = expect_integer(parser);
    while (accept(parser, ",")) {
        product *= expect_integer(parser);
    }
    return product;
}

static void parse_tuning_directives(Parser *parser, Function *function)
{
    for (;;) {
        if (accept(parser, ".maxntid") || accept(parser, ".reqntid")) {
            function->max_threads = parse_product(parser);
        } else if (accept(parser, ".minnctapersm") || accept(parser, ".maxnreg")) {
            expect_integer(parser); /* these only steer ptxas */
        } else if (accept(parser, ".reqnctapercluster")) {
            for (size_t i = 0; i < COUNT_OF(function->cluster); i++) {
                bool is_given = i == 0 || accept(parser, ",");
                function->cluster[i] = is_given ? (uint32_t)expect_integer(parser) : 1;
            }
        } else if (accept(parser, ".maxclusterrank")) {
            function->max_cluster_blocks = expect_integer(parser);
        } else if (accept(parser, ".explicitcluster")) {
            function->needs_cluster = true;
        } else if (accept(parser, ".pragma")) {
            skip_past(parser, ';');
        } else if (!accept(parser, ".noreturn")) {
            return;
        }
    }
}

static void parse_body(Parser *parser, Function *function)
{
    parser->statements.count = 0;
    parser->source = 0;
    parse_block(parser);
    function->statement_count = parser->statements.count;
    function->statements = arena_copy(&parser->module->arena, parser->statements.items,
                                      function->statement_count * sizeof(Statement));
    LIST_PUSH(parser->module->functions, function);
}

static void parse_function(Parser *parser, bool visible)
{
    Arena *arena = &parser->module->arena;
    Function *function = arena_allocate(arena, sizeof *function);
    function->is_kernel = at(parser, ".entry");
    advance(parser);
    parser->function = function;
    parser->parameters.count = 0;

    push_scope(parser);
    parse_parameter_list(parser);
    function->result_count = parser->parameters.count;
    const char *name = expect_word(parser);
    parse_parameter_list(parser);
    function->parameter_count = parser->parameters.count;
    function->parameters = (Symbol **)arena_copy(arena, (const void *)parser->parameters.items,
                                                 function->parameter_count * sizeof(Symbol *));
    parse_tuning_directives(parser, function);
    bool has_body = !accept(parser, ";");
    if (has_body) {
        parse_body(parser, function);
    }
    pop_scope(parser);
    parser->function = NULL;

    if (has_body || !scope_find(parser->scope, name, NULL)) {
        function->symbol = declare(parser, SYMBOL_FUNCTION, name);
        function->symbol->function = function;
        function->symbol->external = !has_body;
        function->symbol->visible = visible;
    }
}

static void parse_definition(Parser *parser)
{
    bool external = accept(parser, ".extern");
    bool visible =
        accept(parser, ".visible") || accept(parser, ".weak") || accept(parser, ".common");
    if (at(parser, ".entry") || at(parser, ".func")) {
        parse_function(parser, visible);
    } else if (at_declaration(parser)) {
        parse_declaration(parser, external, visible);
    } else {
        parse_error(parser, "expected a function or a variable");
    }
}

static void skip_line(Parser *parser)
{
    parser->cursor = strchrnul(parser->cursor, '\n');
    advance(parser);
}

static void parse_module(Parser *parser)
{
    read_file_table(parser);
    advance(parser);
    while (parser->token.kind != TOKEN_END) {
        if (at(parser, ".version") || at(parser, ".file")) {
            skip_line(parser);
        } else if (accept(parser, ".target")) {
            if (strncmp(parser->token.text, "sm_", 3) != 0) {
                parse_error(parser, "expected a target such as sm_90");
            }
            parser->module->target = (int)strtol(parser->token.text + 3, NULL, 10);
            skip_line(parser);
        } else if (accept(parser, ".address_size")) {
            expect(parser, "64");
        } else if (accept(parser, ".section")) {
            skip_past(parser, '}');
        } else if (accept(parser, ".pragma")) {
            skip_past(parser, ';');
        } else {
            parse_definition(parser);
        }
    }
}

Module *module_parse(const char *text)
{
    Module *module = allocate(sizeof *module);
    Parser *parser = allocate(sizeof *parser);
    *parser = (Parser){.module = module, .text = text, .cursor = text, .scope = &module->scope};
    if (setjmp(parser->on_error) == 0) {
        parse_module(parser);
    }
    free(parser->terms.items);
    free(parser->statements.items);
    free((void *)parser->parameters.items);
    free(parser);
    return module;
}

void module_free(Module *module)
{
    free((void *)module->variables.items);
    free((void *)module->functions.items);
    arena_release(&module->arena);
    free(module);
}
