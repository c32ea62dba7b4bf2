/* GPT-2's architecture, in any size.
 *
 * Library: activation column_sum convert cross_entropy dense dropout examples matmul optimizer
 * Library: softmax attention embedding fused layer_norm decode sample transpose
 */
#include "models/generate_stepper.h"
#include "models/layers.h"

static void build(Network *network)
{
    Layer *embedding = add_embedding(network, "wte", "wpe.weight", TRANSFORMER_DEVIATION);
    Layer *x = add_transformer(network, embedding, true);
    add_tied_head(network, x, embedding);
}

const Architecture gpt_architecture = {TAKES_STREAM, check_transformer, build, &gpt_stepper,
                                       transformer_recomputes_cheaply};
