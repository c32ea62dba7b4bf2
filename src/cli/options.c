#include "cli/options.h"

#include "config.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: warpwise COMMAND [OPTION]...\n"
    "\n"
    "Commands:\n"
    "  list                     the lessons, in order\n"
    "  run LESSON               build a lesson, check every rung, measure, print the table\n"
    "  run LESSON -- ARGS       run a lesson's application: warpwise run sharpen -- in.jpg "
    "out.png\n"
    "  run FILE... [-- ARGS]    build and run your own .cu, .c and .cpp files\n"
    "  exercise LESSON          write the exercise's starter to ./exercises/LESSON.cu\n"
    "  check [LESSON]           judge that file, or every one that you have started\n"
    "  hint LESSON              the next hint\n"
    "  solution LESSON          the model answer\n"
    "  train MODEL --data PATH --out FILE   train mlp, cnn, gru, encoder, gpt or a YAML file\n"
    "  predict FILE INPUT...    classify pictures, rows or texts with a trained model\n"
    "  generate FILE --prompt TEXT   write text with a trained model, or with GPT-2's folder\n"
    "  exec -- COMMAND          run make, cmake or a program so that it uses the simulator\n"
    "  build LESSON... | --all  only build, and print each program's path\n"
    "  record LESSON... | --all run, and keep the results in the lesson's records folder\n"
    "  doctor                   check the toolkit, driver, card and libraries\n"
    "\n"
    "Options:\n"
    "  --gpu, --sim             where to run (default: a working GPU, else the simulator)\n"
    "  --arch sm_75             the card to build for and to simulate; for hip also gfx90a\n"
    "  --devices N              how many cards to simulate\n"
    "  --config FILE.yaml       settings, over the lesson's experiment.yaml\n"
    "  --set KEY=VALUE          one setting, over those; a [list] makes a sweep\n"
    "  --seed N                 the inputs, and the simulator's schedule\n"
    "  --timeout SECONDS        stop a program that runs longer\n"
    "  --profile                simulate, and count by kernel and by source line\n"
    "  --no-check               on the simulator, check bounds only, and use every core\n"
    "  --debug                  compile with -G, which keeps every memory access\n"
    "  --json FILE              write the results for programs to read\n"
    "  --report FILE.html       write the results for people to read, with pictures\n"
    "  --watch                  check again whenever the file is saved\n"
    "  --file PATH, --solution  check other files, or the model answer\n"
    "  -I DIR, -D NAME, -L DIR, -l NAME, --nvcc FLAG   passed on to the compiler\n"
    "  --help, --version\n"
    "\n";

static const char usage_end[] =
    "\n"
    "Exit status: 0 all is well; 1 a wrong result or an error finding; 2 bad usage, bad input or\n"
    "a compile error; 77 this cannot run here. Start with: warpwise run device-query\n";

enum {
    OPTION_GPU = 256,
    OPTION_SIM,
    OPTION_ARCH,
    OPTION_DEVICES,
    OPTION_CONFIG,
    OPTION_SET,
    OPTION_SEED,
    OPTION_TIMEOUT,
    OPTION_PROFILE,
    OPTION_NO_CHECK,
    OPTION_DEBUG,
    OPTION_JSON,
    OPTION_NVCC,
    OPTION_ALL,
    OPTION_REPORT,
    OPTION_FILE,
    OPTION_WATCH,
    OPTION_SOLUTION,
    OPTION_VERSION,
};

static const struct option common_options[] = {
    {"gpu", no_argument, NULL, OPTION_GPU},
    {"sim", no_argument, NULL, OPTION_SIM},
    {"arch", required_argument, NULL, OPTION_ARCH},
    {"devices", required_argument, NULL, OPTION_DEVICES},
    {"config", required_argument, NULL, OPTION_CONFIG},
    {"set", required_argument, NULL, OPTION_SET},
    {"seed", required_argument, NULL, OPTION_SEED},
    {"timeout", required_argument, NULL, OPTION_TIMEOUT},
    {"profile", no_argument, NULL, OPTION_PROFILE},
    {"no-check", no_argument, NULL, OPTION_NO_CHECK},
    {"debug", no_argument, NULL, OPTION_DEBUG},
    {"json", required_argument, NULL, OPTION_JSON},
    {"nvcc", required_argument, NULL, OPTION_NVCC},
    {"all", no_argument, NULL, OPTION_ALL},
    {"report", required_argument, NULL, OPTION_REPORT},
    {"file", required_argument, NULL, OPTION_FILE},
    {"watch", no_argument, NULL, OPTION_WATCH},
    {"solution", no_argument, NULL, OPTION_SOLUTION},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
};

static const struct option *long_options(void)
{
    static struct option all[COUNT_OF(common_options) + MODEL_OPTION_COUNT + 1];
    memcpy(all, common_options, sizeof common_options);
    model_options_list(all + COUNT_OF(common_options));
    return all;
}

static void print_usage(FILE *output)
{
    fprintf(output, "%s%s%s", usage, model_options_usage, usage_end);
}

bool is_amd_arch(const char *name)
{
    size_t digits = starts_with(name, "gfx") ? strspn(name + 3, "0123456789abcdef") : 0;
    return (digits == 3 || digits == 4) && name[3 + digits] == '\0';
}

static int parse_arch(const char *text)
{
    const char *digits = starts_with(text, "sm_") ? text + strlen("sm_") : text;
    char *end = NULL;
    long arch = strtol(digits, &end, 10);
    if (arch < 75 || arch > 999 || (*end && !text_equals(end, "a"))) {
        fail(EXIT_BAD_INPUT,
             "--arch takes sm_75 or a later architecture, such as sm_90, or AMD's, such as gfx90a, "
             "not '%s'",
             text);
    }
    return (int)arch;
}

static void wish_for(Options *options, Wish wish)
{
    if (options->wish && options->wish != wish) {
        fail(EXIT_BAD_INPUT,
             "--gpu cannot go with --sim, --profile or --devices, which select the simulator");
    }
    options->wish = wish;
}

static _Noreturn void refuse_option(int problem, const char *written)
{
    if (problem == ':') {
        fail(EXIT_BAD_INPUT, "%s needs a value", written);
    }
    TextList names = {0};
    for (const struct option *option = long_options(); option->name; option++) {
        list_add(&names, format_text("--%s", option->name));
    }
    if (!starts_with(written, "--")) {
        fail(EXIT_BAD_INPUT,
             "unknown option -%c: pass a compiler flag with --nvcc FLAG, the program's own "
             "arguments after --, and a file whose name starts so as ./NAME",
             optopt);
    }
    fail(EXIT_BAD_INPUT, "unknown option %s%s; see warpwise --help", written,
         suggestion(written, names));
}

/* An empty one would take the compiler's next argument for its own. */
static const char *compiler_flag(const char *name, const char *value)
{
    if (!*value) {
        fail(EXIT_BAD_INPUT, "%s needs a value", name);
    }
    return starts_with(name, "--") ? value : format_text("%s%s", name, value);
}

static void apply_option(Options *options, int option, const char *value)
{
    switch (option) {
    case 1:
        list_add(&options->operands, value);
        break;
    case 'I':
    case 'D':
        list_add(&options->compile_flags, compiler_flag(format_text("-%c", option), value));
        break;
    case 'L':
    case 'l':
        list_add(&options->link_flags, compiler_flag(format_text("-%c", option), value));
        break;
    case OPTION_NVCC:
        list_add(&options->nvcc_flags, compiler_flag("--nvcc", value));
        break;
    case OPTION_GPU:
    case OPTION_SIM:
        wish_for(options, option == OPTION_GPU ? WISH_GPU : WISH_SIM);
        break;
    case OPTION_ARCH:
        options->amd_arch = is_amd_arch(value) ? value : NULL;
        options->arch = is_amd_arch(value) ? 0 : parse_arch(value);
        break;
    case OPTION_DEVICES:
        options->devices = (int)value_integer(value_of_option("--devices", value), 1, 8);
        wish_for(options, WISH_SIM);
        break;
    case OPTION_CONFIG:
        list_add(&options->overrides.files, value);
        break;
    case OPTION_SET:
        list_add(&options->overrides.assignments, value);
        break;
    case OPTION_SEED:
        options->has_seed = true;
        options->seed = value_seed(value);
        break;
    case OPTION_TIMEOUT:
        options->timeout = value_real(value_of_option("--timeout", value), 0.001, 1e7);
        break;
    case OPTION_PROFILE:
        options->profile = true;
        wish_for(options, WISH_SIM);
        break;
    case OPTION_JSON:
        options->json = value;
        break;
    case OPTION_REPORT:
        options->report = value;
        break;
    case OPTION_FILE:
        list_add(&options->files, value);
        break;
    default:
        options->watch |= option == OPTION_WATCH;
        options->solution |= option == OPTION_SOLUTION;
        options->no_check |= option == OPTION_NO_CHECK;
        options->debug |= option == OPTION_DEBUG;
        options->all |= option == OPTION_ALL;
    }
}

Options options_parse(int argc, char **argv)
{
    Options options = {.model = model_options_defaults()};
    for (int i = 1; i < argc; i++) {
        list_add(&options.words, argv[i]);
    }
    opterr = 0;
    for (int option;
         (option = getopt_long(argc, argv, "-:hI:D:L:l:", long_options(), NULL)) != -1;) {
        if (option == 'h') {
            print_usage(stdout);
            exit(EXIT_OK);
        }
        if (option == OPTION_VERSION) {
            puts("warpwise " WARPWISE_VERSION);
            exit(EXIT_OK);
        }
        if (option == '?' || option == ':') {
            refuse_option(option, argv[optind - 1]);
        }
        if (option == 1 && !options.command) {
            options.command = optarg;
        } else if (option >= FIRST_MODEL_OPTION) {
            model_options_apply(&options.model, option, optarg);
        } else {
            apply_option(&options, option, optarg);
        }
    }
    for (int i = optind; i < argc; i++) {
        list_add(&options.program_arguments, argv[i]);
    }
    if (!options.command || text_equals(options.command, "help")) {
        print_usage(options.command ? stdout : stderr);
        exit(options.command ? EXIT_OK : EXIT_BAD_INPUT);
    }
    return options;
}

void options_check(const Options *options)
{
    const struct {
        bool is_given;
        const char *name, *commands;
    } narrow[] = {
        {options->json, "--json", "run, exec, record, check, train, predict and generate"},
        {options->report, "--report", "run, exec, record, train, predict and generate"},
        {options->watch, "--watch", "check"},
        {options->files.count, "--file", "check"},
        {options->solution, "--solution", "check"},
        {options->all, "--all", "build, record and check"},
    };
    for (size_t i = 0; i < COUNT_OF(narrow); i++) {
        if (narrow[i].is_given) {
            check_option_suits(narrow[i].name, narrow[i].commands, options->command);
        }
    }
    model_options_check(&options->model, options->command);
}
