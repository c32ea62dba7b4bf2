/* The example of docs/models.md: an mlp learns exclusive or, from a batch in the program itself. */
#include <stdio.h>
#include <warpwise/model.h>

int main(void)
{
    const float points[] = {-1, -1, -1, 1, 1, -1, 1, 1};
    const int32_t labels[] = {0, 1, 1, 0};
    ww_batch batch = {.count = 4, .features = points, .labels = labels};

    ww_config config;
    ww_config_defaults(WW_MLP, &config);
    config.image_height = config.image_width = 1;
    config.image_channels = config.classes = 2;
    config.width = 16;
    config.learning_rate = 0.1f;
    config.steps = 20;

    ww_model *model = NULL;
    float probabilities[4][2];
    ww_status status = ww_model_create(&config, NULL, &model);
    for (int step = 0; status == WW_SUCCESS && step < config.steps; step++) {
        status = ww_model_backward(model, &batch, NULL);
        status = status ? status : ww_model_update(model);
    }
    status = status ? status : ww_model_predict(model, &batch, probabilities[0]);
    ww_model_destroy(model);
    if (status != WW_SUCCESS) {
        fprintf(stderr, "%s\n", ww_last_error());
        return 1;
    }
    for (int i = 0; i < batch.count; i++) {
        printf("%d", probabilities[i][1] > 0.5f);
    }
    puts(" is what it has learnt");
    return 0;
}
