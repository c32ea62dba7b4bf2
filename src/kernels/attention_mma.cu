/* The mma.sync engine: which kernel serves which head size. */
#include "kernels/attention_mma_kernels.cuh"
#include "kernels/built.cuh"

/* Two strips a warp halve the reads of shared memory, where the registers allow them. Each shape
 * fits in the 64 KiB of sm_75 with one stage, and in the 99 KiB of sm_86 with two. */
template <typename T, int SIZE> struct Shapes;

template <typename T> struct Shapes<T, 32> {
    typedef MmaShape<T, 32, 2, 64, 64, 3> Forward;
    typedef MmaShape<T, 32, 2, 64, 32, 3> Queries;
    typedef MmaShape<T, 32, 2, 64, 32, 2> Keys;
};

template <typename T> struct Shapes<T, 64> {
    typedef MmaShape<T, 64, 2, 64, 64, 2> Forward;
    typedef MmaShape<T, 64, 2, 64, 64, 2> Queries;
    typedef MmaShape<T, 64, 2, 64, 32, 2> Keys;
};

template <typename T> struct Shapes<T, 128> {
    typedef MmaShape<T, 128, 2, 32, 32, 2> Forward;
    typedef MmaShape<T, 128, 1, 32, 32, 3> Queries;
    typedef MmaShape<T, 128, 1, 32, 32, 2> Keys;
};

/* The card's architecture is not enough: it may be running PTX that was made for an older one. */
static bool runs_sm_80_code(void)
{
    return built_attributes<attention_mma<Shapes<__half, 64>::Forward, MMA_FORWARD>>().ptxVersion >=
           80;
}

/* The forward pass is the one with no notes. */
template <typename S>
static ww_status run_shapes(const char *operation, const ww_attention_args *args, KeyParts parts,
                            void *notes, ww_stream stream)
{
    int stages = runs_sm_80_code() ? 2 : 1;
    if (!notes) {
        return launch_pass<typename S::Forward, MMA_FORWARD>(operation, args, parts, NULL, stages,
                                                             stream);
    }
    WW_TRY(launch_query_notes(operation, args, (QueryNote *)notes, stream));
    if (args->grad_key || args->grad_value) {
        WW_TRY((launch_pass<typename S::Keys, MMA_KEYS>(operation, args, uncut_keys(args, true),
                                                        notes, stages, stream)));
    }
    if (args->grad_query) {
        return launch_pass<typename S::Queries, MMA_QUERIES>(operation, args, parts, notes, stages,
                                                             stream);
    }
    return WW_SUCCESS;
}

template <typename T>
static ww_status run_type(const char *operation, const ww_attention_args *args, KeyParts parts,
                          void *notes, ww_stream stream)
{
    if (args->head_size <= 32) {
        return run_shapes<Shapes<T, 32>>(operation, args, parts, notes, stream);
    }
    if (args->head_size <= 64) {
        return run_shapes<Shapes<T, 64>>(operation, args, parts, notes, stream);
    }
    return run_shapes<Shapes<T, 128>>(operation, args, parts, notes, stream);
}

static ww_status run(const char *operation, const ww_attention_args *args, KeyParts parts,
                     void *notes, ww_stream stream)
{
    return args->type == WW_F16 ? run_type<__half>(operation, args, parts, notes, stream)
                                : run_type<__nv_bfloat16>(operation, args, parts, notes, stream);
}

static ww_status forward(const char *operation, const ww_attention_args *args, KeyParts parts,
                         ww_stream stream)
{
    return run(operation, args, parts, NULL, stream);
}

static bool suits(const ww_attention_args *args)
{
    bool has_type = args->type == WW_F16 || (args->type == WW_BF16 && runs_sm_80_code());
    return has_type && args->head_size <= 128;
}

const AttentionEngine *attention_mma_engine(void)
{
    static const AttentionEngine engine = {suits, query_notes_bytes, forward, run};
    return &engine;
}
