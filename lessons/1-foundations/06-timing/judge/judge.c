/* Plays a card and a clock, so that the verdict does not depend on this machine's speed. */
#include "harness/lesson.h"
#include "support/text.h"

#include <cuda_runtime_api.h>
#include <math.h>

double adding_gb_per_s(void (*work)(void), double (*now_ms)(void), size_t n, int repeats);

/* Of five runs one is slow and one is fast. Each output starts at another place among them. */
enum { CYCLE = 5, ELEMENTS = 1 << 26 };
enum { TOLERANCE = 1 }; /* in GB/s */
static const double slowdowns[CYCLE] = {1, 9, 1, 0.5, 1};
static const double launch_ms = 0.005, first_run_ms = 40, backlog_ms = 25;

typedef struct Card {
    double host_ms, idle_at_ms;
    double usual_ms;
    bool has_outliers, is_warm;
    int turn;
} Card;

static Card card;

static double now_ms(void)
{
    return card.host_ms;
}

static void work(void)
{
    double slowdown = card.has_outliers ? slowdowns[card.turn++ % CYCLE] : 1;
    card.host_ms += launch_ms;
    card.idle_at_ms = fmax(card.idle_at_ms, card.host_ms) + card.usual_ms * slowdown;
    card.idle_at_ms += card.is_warm ? 0 : first_run_ms;
    card.is_warm = true;
}

/* The linker prefers this to the runtime's own, so the judge sees the answer wait. */
cudaError_t cudaDeviceSynchronize(void)
{
    card.host_ms = fmax(card.host_ms, card.idle_at_ms);
    return cudaStreamSynchronize(0);
}

static double usual_ms(float input)
{
    return 0.5 + input / 5.0;
}

static double true_gb_per_s(float input)
{
    return 3.0 * ELEMENTS * sizeof(float) / (launch_ms + usual_ms(input)) / 1e6;
}

/* The ratio says more about the mistake than the two speeds do. */
static void judge_speed(double speed, double true_speed)
{
    if (!(fabs(speed - true_speed) <= TOLERANCE)) {
        reject_answer(format_text("adding_gb_per_s returns %.1f GB/s, which is %.3g times the "
                                  "kernel's typical speed of %.1f GB/s",
                                  speed, speed / true_speed, true_speed));
    }
}

static void launch(const Problem *problem)
{
    int repeats = (int)setting(problem, "repeats");
    float inputs[CYCLE];
    float speeds[CYCLE];
    cudaMemcpy(inputs, problem->input[0], sizeof inputs, cudaMemcpyDeviceToHost);
    for (int i = 0; i < CYCLE; i++) {
        card = (Card){.idle_at_ms = backlog_ms,
                      .usual_ms = usual_ms(inputs[i]),
                      .has_outliers = repeats >= CYCLE, /* fewer runs could not outvote one */
                      .turn = i};
        speeds[i] = (float)adding_gb_per_s(work, now_ms, ELEMENTS, repeats);
        judge_speed(speeds[i], true_gb_per_s(inputs[i]));
    }
    cudaMemcpy(problem->output[0], speeds, sizeof speeds, cudaMemcpyHostToDevice);
}

static Shape shape(const Problem *problem)
{
    (void)problem;
    return (Shape){
        .input = {CYCLE}, .output = {CYCLE}, .error = TOLERANCE, .bytes = CYCLE * sizeof(float)};
}

static double reference_element(const Problem *problem, int64_t index)
{
    return true_gb_per_s(problem->input[0][index]);
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"repeats"},
    .shape = shape,
    .reference_element = reference_element,
    .rungs = {{"yours", launch}},
};
