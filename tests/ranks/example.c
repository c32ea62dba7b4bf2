/* Data-parallel training from C. Usage: mpirun -n N example DATA CHECKPOINT */
#include <stdio.h>
#include <warpwise/dataset.h>
#include <warpwise/train.h>

static ww_status train_together(ww_ranks *ranks, const char *data_path, const char *checkpoint)
{
    ww_config config;
    ww_dataset *data = NULL;
    ww_model *model = NULL;
    ww_status status = ww_config_open("mlp", &config);
    status = status ? status : ww_dataset_open(data_path, &config, NULL, &data);
    status = status ? status : ww_model_create(&config, data, &model);
    status = ww_ranks_agree(ranks, status); /* or the others would wait for one that failed */

    ww_train_options options = {.checkpoint = checkpoint, .ranks = ranks};
    status = status ? status : ww_model_train(model, data, &options, NULL);
    ww_model_destroy(model);
    ww_dataset_close(data);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s DATA CHECKPOINT\n", argv[0]);
        return 2;
    }
    ww_ranks *ranks = NULL;
    ww_status status = ww_ranks_join(WW_BEST_TRANSPORT, &ranks);
    status = status ? status : train_together(ranks, argv[1], argv[2]);
    if (status != WW_SUCCESS && (!ranks || ranks->rank == 0 || ranks->is_cut_off)) {
        fprintf(stderr, "%s\n", ww_last_error());
    }
    ww_ranks_leave(ranks);
    return status != WW_SUCCESS;
}
