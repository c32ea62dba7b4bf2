#include "models/evaluate.h"

#include "models/config.h"

ww_status clear_totals(const Pass *pass, ww_stream stream)
{
    return check_cuda("clearing the totals",
                      cudaMemsetAsync(pass->totals, 0, sizeof *pass->totals, stream));
}

ww_status read_totals(const Pass *pass, ww_stream stream, ww_metrics *metrics)
{
    ww_loss_totals totals;
    WW_TRY(check_cuda("running the model", cudaStreamSynchronize(stream)));
    WW_TRY(download(&totals, pass->totals, sizeof totals));
    double sums[] = {totals.loss, (double)totals.right_answers, (double)totals.labels};
    WW_TRY(ranks_add_up(pass->ranks, sums, sizeof sums / sizeof *sums));
    double labels = sums[2] > 0 ? sums[2] : 1;
    *metrics = (ww_metrics){sums[0] / labels, sums[1] / labels, (int64_t)sums[2]};
    return WW_SUCCESS;
}

ww_status evaluate_feed(Pass *pass, const Feed *feed, ww_stream stream, ww_metrics *metrics)
{
    ww_examples_args examples = feed->source;
    int64_t count = ww_examples_in_epoch(&examples);
    int64_t most = pass->model->config.held_out_examples;
    if (most > 0 && most < count) {
        /* The examples may be sorted, so a sample is drawn from all of them: always the same. */
        examples.shuffle = true;
        count = most;
    }
    WW_TRY(clear_totals(pass, stream));
    examples.first = own_rank(pass->ranks) * pass->batch;
    for (; examples.first < count; examples.first += rank_count(pass->ranks) * pass->batch) {
        WW_TRY(gather_into(pass, examples, stream));
        WW_TRY(pass_run(pass, stream));
    }
    return read_totals(pass, stream, metrics);
}

ww_status ww_model_evaluate(ww_model *model, const ww_dataset *data, ww_metrics *metrics)
{
    REQUIRE(model);
    REQUIRE(data);
    REQUIRE(metrics);
    WW_TRY(check_data_suits(model, data));
    if (data->held_out.count == 0) {
        return ww_fail(WW_INVALID_ARGUMENT, "the data set has no held-out examples");
    }
    const ww_config *config = &model->config;
    Pass *pass = NULL;
    Feed feed = {0};
    WW_TRY(pass_create(model, PASS_EVALUATION, config->batch / config->micro_batches,
                       config_sequence(config), &pass));
    ww_status status = feed_open(model, data, &data->held_out, &feed);
    status = status ? status : evaluate_feed(pass, &feed, NULL, metrics);
    feed_close(&feed);
    pass_destroy(pass);
    return status;
}
