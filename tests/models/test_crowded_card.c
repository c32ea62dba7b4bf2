/* The trainer on a card whose memory is nearly all taken. */
#include "../skip.h"
#include "models/model.h"
#include "support.h"

#include <stdlib.h>

/* Ballast leaves so little room that the data set would take most of it. */
static void data_that_would_crowd_the_card_stays_on_the_host(void **state)
{
    (void)state;
    enum { DATA_BYTES = 4 << 20, COUNT = DATA_BYTES / (IMAGE_SIDE * IMAGE_SIDE + sizeof(int32_t)) };
    ww_dataset large = *tiny_data(WW_MLP);
    uint8_t *pixels = malloc(DATA_BYTES);
    for (int i = 0; i < DATA_BYTES; i++) {
        pixels[i] = (uint8_t)(i % 251);
    }
    large.training = (Examples){COUNT, pixels, NULL, calloc(COUNT, sizeof(int32_t))};
    ww_model *models[2];
    for (int is_crowded = 0; is_crowded < 2; is_crowded++) {
        size_t free_bytes = 0;
        size_t all_bytes = 0;
        void *ballast = NULL;
        cudaMemGetInfo(&free_bytes, &all_bytes);
        cudaMalloc(&ballast, is_crowded ? free_bytes - DATA_BYTES * 3 / 2 : 0);
        ww_progress result;
        models[is_crowded] = tiny_model(WW_MLP, "");
        assert_done(ww_model_train(models[is_crowded], &large, NULL, &result));
        assert_true((result.device_bytes < DATA_BYTES / 2) == is_crowded);
        cudaFree(ballast);
    }
    assert_true(model_distance(models[0], models[1]) == 0);
    ww_model_destroy(models[0]);
    ww_model_destroy(models[1]);
    free(pixels);
    free(large.training.labels);
}

int main(void)
{
    if (!is_simulated()) {
        return skip_this_file("other programs may take or free a real card's memory meanwhile");
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_that_would_crowd_the_card_stays_on_the_host)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
