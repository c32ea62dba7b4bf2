/* A network is a list of layers. An architecture adds them in the order of the forward pass, and
 * the backward pass goes through the same list from its end. */
#pragma once

#include "models/arena.h"
#include "models/model.h"

#include <warpwise/dense.h>
#include <warpwise/losses.h>

typedef struct Layer Layer;
typedef struct Pass Pass;

/* What each file of layers/ defines. */
typedef struct LayerKind {
    /* Sets `output`, from the outputs of `input` and `residual`. */
    void (*forward)(Pass *pass, Layer *layer);
    /* From `gradient`, works out the parameters' gradients and sets those of the two inputs. */
    void (*backward)(Pass *pass, Layer *layer);
    /* Optional: sets `output` once more, cheaply, so that it need not be kept. */
    void (*recompute)(Pass *pass, Layer *layer);

    /* Optional, for the setting `fuse`. A dense layer hands over the arguments of its product, and
     * its neighbour runs that together with its own pass: the next layer in the forward pass, and
     * the one before in the backward pass. There it also sets `output` or `is_implied`, if that was
     * not kept. */
    void (*forward_with)(Pass *pass, Layer *layer, const ww_dense_args *product);
    void (*backward_with)(Pass *pass, Layer *layer, const ww_dense_args *product);
    /* Optional, for a layer that `is_implied`: the parameters' gradients of all that wait. */
    void (*find_gradients)(Pass *pass, const ww_dense_args *waiting, int count);
    /* Optional, for a head in training: both its passes, and between them the loss. */
    void (*train_with)(Pass *pass, Layer *layer, const ww_cross_entropy_args *loss);
    /* Optional, for such a head: comes before the first layer, and may set `turned_weight`. */
    void (*prepare)(Pass *pass, Layer *layer);
} LayerKind;

/* Of what a layer gives for one example, or for one token. */
typedef struct Shape {
    bool is_per_token;
    int64_t height, width, channels;
} Shape;

enum { LAYER_PARAMETERS = 4 };

/* What a layer has made so far in the pass that is running. */
typedef struct LayerState {
    Slot output;
    Slot saved;              /* whatever else the backward pass needs */
    Slot gradient;           /* of the loss, with respect to `output` */
    bool stayed_on_chip;     /* its forward pass has run within an earlier layer's: no `output` */
    bool is_done;            /* its backward pass has run, together with the next layer's */
    bool is_implied;         /* the next layer's gradient is found from its input: no `output` */
    bool gradient_has_slope; /* the next layer has taken it back through `activation` already */
    /* A head's weight as inputs x outputs. With that it is a dense layer like any other. */
    Slot turned;
    const void *turned_weight;
} LayerState;

struct Layer {
    const LayerKind *kind;
    char name[32];
    Shape shape;
    Layer *input;    /* NULL for the first */
    Layer *residual; /* optional: added to the output */
    union {
        struct {
            const Parameter *weight, *bias;
        };
        const Parameter *parameters[LAYER_PARAMETERS];
    };
    ww_activation activation;
    bool is_head;       /* its weight has a row for each class or token */
    bool shares_weight; /* with another layer */
    bool is_kept;       /* its output is needed too early in the backward pass to be made again */
    bool is_causal;
    /* Optional: runs its forward pass together with several later layers', or returns false. */
    bool (*forward_chain)(Pass *pass, Layer *layer);
    int dropouts_before; /* tells one dropout layer's masks from another's */
    LayerState now;
};

typedef struct Network {
    ww_model *model;
    const ww_config *config;
    Layer *layers;
    int count, dropouts;
    char scope[24]; /* starts the name of each layer that is added */
} Network;

typedef enum InputKind { TAKES_FEATURES, TAKES_STREAM, TAKES_TEXTS } InputKind;

/* What each file of architectures/ defines. Its opening comment lists the operations it needs. */
typedef struct Architecture {
    InputKind input;
    /* Optional: refuses sizes that cannot be built. */
    ww_status (*check)(const ww_config *config);
    /* The last layer that it adds must be a head. */
    void (*build)(Network *network);
    const struct Stepper *stepper; /* of one that generates text */
    /* Optional: whether `recompute` would cost this pass no time to speak of. */
    bool (*recomputes_cheaply)(const Pass *pass);
} Architecture;

/* NULL if the program was linked without it. */
const Architecture *architecture_of(ww_model_kind kind);

/* Gives the model its layers and its table of parameters, or builds both again in place. */
ww_status network_build(ww_model *model);
void network_destroy(Network *network);

/* Where the matrices of the layers before this one end. They lie in the order of their layers. */
int64_t matrices_before(const ww_model *model, int layer);

/* For the files of layers/. A layer starts with its input's shape. */
Layer *network_add_layer(Network *network, const LayerKind *kind, const char *name, Layer *input);

typedef struct ParameterPlan {
    ParameterKind kind;
    int64_t shape[4]; /* it ends at the first zero */
    float mean, deviation;
    bool pads_rows;
} ParameterPlan;

/* Its full name is the layer's, a dot and `name`. */
const Parameter *network_add_parameter(Network *network, const Layer *layer, const char *name,
                                       ParameterPlan plan);

static inline int64_t features_of(const Layer *layer)
{
    return layer->shape.height * layer->shape.width * layer->shape.channels;
}

/* Whether the layer before this one has any use for a gradient. */
static inline bool passes_gradient_on(const Layer *layer)
{
    return layer->input->kind->backward != NULL;
}
