/* One trip through a network, for a batch of a fixed size. It only puts work in streams, and so
 * can be captured in a graph. */
#pragma once

#include "models/network.h"
#include "models/ranks.h"

#include <warpwise/train.h>

typedef enum PassKind {
    PASS_HIDDEN,     /* stops before the head */
    PASS_PREDICTION, /* gives `probabilities` */
    PASS_EVALUATION, /* adds to `totals` */
    PASS_TRAINING    /* adds to `totals`, and works out the model's gradient */
} PassKind;

/* For the work that nothing in the backward pass waits for. */
typedef struct SideStream {
    cudaStream_t stream;
    cudaStream_t exchange; /* a third, for the sums over ranks */
    cudaEvent_t event;
    bool is_busy;    /* it has work that the main stream has yet to wait for */
    bool is_current; /* launches go to it */
} SideStream;

/* Dense layers whose parameters' gradients wait to share a launch: a transformer block has four. */
enum { GROUP_LAYERS = 4, MOST_WAITING = GROUP_LAYERS + 1 };

struct Pass {
    ww_model *model;
    PassKind kind;
    int64_t batch, length; /* the length is 1 for a model that takes no tokens */

    /* On the device. The caller fills in the first three. */
    union {
        void *features; /* in the model's type, and standardised */
        int32_t *tokens;
    };
    int32_t *labels;
    int32_t *lengths; /* of the encoder's texts, and otherwise NULL */
    ww_loss_totals *totals;
    float *probabilities;

    /* Optional: called with each layer's output that reaches memory, in the model's type. */
    ww_status (*watch)(const char *layer, const void *output, ww_stream stream, void *context);
    void *watch_context;

    bool recomputes;
    int64_t part; /* which micro-batch this is. All but the first add to the gradient */
    /* Optional. The last micro-batch sums the gradient over them, and totals are read from all. */
    ww_ranks *ranks;
    int64_t summed_from; /* where the part of the gradient starts that has gone to that sum */

    /* So many parameters' gradients come from kernels that can add up their squares. The last
     * micro-batch has them do so, if `squares` is set. */
    int64_t squared_count;
    ww_square_sum *squares;

    /* So many of the last parameters still lack `update`. The forward pass catches up with them. */
    int64_t stale_count;
    const ww_optimizer_args *update;
    int64_t least_update; /* parameters that are worth a launch of their own */
    bool *starts_call;    /* for each layer: it does not go forward together with an earlier one */

    /* The first failure. Nothing is launched after it, and so layers need not look. */
    ww_status status;
    cudaStream_t main_stream, stream; /* the second is where launches go just now */
    SideStream side;
    Layer *waiting[MOST_WAITING];
    int waiting_count;
    Arena arena;
    void *own_memory;
    size_t device_bytes;
};

ww_status pass_create(ww_model *model, PassKind kind, int64_t batch, int64_t length, Pass **pass);
/* A pass of the same sizes, which borrows the lender's arena and must not run while that does. */
ww_status pass_create_within(const Pass *lender, PassKind kind, Pass **pass);
void pass_destroy(Pass *pass);
ww_status pass_run(Pass *pass, ww_stream stream);

/* How many labels a batch has, and how many classes or tokens each chooses from. */
int64_t pass_labels(const Pass *pass);
int64_t choices_of(const ww_config *config);

/* ---- What layers work with ---- */

static inline bool is_training(const Pass *pass)
{
    return pass->kind == PASS_TRAINING;
}

/* A layer's output is a matrix of this many rows, and features_of() columns. */
static inline int64_t rows_of(const Pass *pass, const Layer *layer)
{
    return pass->batch * (layer->shape.is_per_token ? pass->length : 1);
}

static inline Slot new_slot(Pass *pass, size_t bytes)
{
    return arena_add(&pass->arena, bytes);
}

/* A slot of the size of that layer's output. */
static inline Slot new_like(Pass *pass, const Layer *layer)
{
    int64_t elements = rows_of(pass, layer) * features_of(layer);
    return new_slot(pass, (size_t)elements * ww_type_bytes(pass->model->type));
}

/* A slot's address. Asking is what keeps it alive, so ask anew in each layer and each aside. */
static inline void *use(Pass *pass, Slot slot)
{
    return arena_use(&pass->arena, slot, pass->side.is_current);
}

/* The address of a layer's output, which is worked out again if it was not kept. It is NULL if the
 * layer `is_implied`. */
const void *output_of(Pass *pass, Layer *layer);

/* Gives the layer a slot for its gradient, and returns the address. */
static inline void *new_gradient(Pass *pass, Layer *layer)
{
    layer->now.gradient = new_like(pass, layer);
    return use(pass, layer->now.gradient);
}

static inline const void *weights_of(const Pass *pass, const Parameter *parameter)
{
    return parameter ? model_weights(pass->model, parameter) : NULL;
}

static inline bool is_launching(const Pass *pass)
{
    return pass->arena.is_planned && pass->status == WW_SUCCESS;
}

/* Calls one of the library's operations, unless this is the rehearsal. */
#define RUN(pass, operation, args)                                                                 \
    do {                                                                                           \
        if (is_launching(pass)) {                                                                  \
            (pass)->status = operation(args, (pass)->stream);                                      \
        }                                                                                          \
    } while (0)

/* The same, for one that needs a workspace. */
#define RUN_WITH(pass, operation, workspace_bytes, args)                                           \
    do {                                                                                           \
        size_t bytes = workspace_bytes(args);                                                      \
        void *workspace = use(pass, new_slot(pass, bytes));                                        \
        if (is_launching(pass)) {                                                                  \
            (pass)->status = operation(args, workspace, bytes, (pass)->stream);                    \
        }                                                                                          \
    } while (0)

/* ---- catch_up.c ---- */

/* The most that `stale_count` may be. */
int64_t pass_can_defer(const Pass *pass);

/* Comes after each call of the forward pass, and is given that call's first layer. */
void catch_up_beside(Pass *pass, int call);

/* ---- gradient_loan.c ---- */

/* Comes after the layer's forward pass. */
void lend_gradient(Pass *pass, const Layer *layer);

/* Asking is what takes it back from the arena, so ask in the layer that writes it. */
float *gradient_of(Pass *pass, const Parameter *parameter);

/* ---- side_stream.c ---- */

ww_status side_stream_create(SideStream *side);
void side_stream_destroy(SideStream *side);

/* What is launched between these two follows all that came before, but what comes after does not
 * wait for it. Without the setting `overlap` it stays in the main stream. */
void begin_aside(Pass *pass);
void end_aside(Pass *pass);

/* Makes the main stream wait for what was put aside. */
void wait_for_aside(Pass *pass);

/* The gradient is complete from `offset` on, once all that is launched has run. */
void offer_gradient(Pass *pass, int64_t offset);
