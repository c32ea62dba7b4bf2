/* Branches, calls and barriers. */
#include "exec/stop.h"
#include "isa/shapes.h"

void run_unsupported(Warp *warp, const Instruction *in)
{
    warp_stop(warp, in, (Failure){FAULT_UNSUPPORTED, FINDING_UNSUPPORTED},
              "run this program on a GPU; docs/simulator.md lists what is simulated",
              "the simulator cannot run %s", in->opcode);
}

void do_nothing(Warp *warp, const Instruction *in)
{
    (void)warp, (void)in;
}

static void branch(Warp *warp, const Instruction *in)
{
    warp_jump(warp, in, warp->mask, in->targets[0]);
}

/* Takes from `*lanes` those whose operand equals that of the first of them. */
static u32 take_alike(const Frame *frame, const Operand *operand, u32 *lanes, u64 *value)
{
    u32 alike = 0;
    *value = operand_lane(frame, operand, (uint32_t)first_lane(*lanes));
    FOR_LANES_IN (lane, *lanes) {
        alike |= operand_lane(frame, operand, lane) == *value ? lane_bits[lane] : 0;
    }
    *lanes &= ~alike;
    return alike;
}

static void branch_by_index(Warp *warp, const Instruction *in)
{
    for (u32 left = warp->mask; left;) {
        u64 index = 0;
        u32 lanes = take_alike(warp->frame, &in->operands[0], &left, &index);
        if (index >= in->target_count) {
            warp_stop(warp, in, (Failure){FAULT_ADDRESS, FINDING_OUT_OF_BOUNDS},
                      "give the switch a default case",
                      "this jumps past the end of its table of cases");
            return;
        }
        warp_jump(warp, in, lanes, in->targets[index]);
    }
}

static const Routine *routine_at(const Program *program, u64 address, const Call *call)
{
    for (size_t i = 1; i < program->routines.count; i++) {
        const Function *function = program->routines.items[i]->function;
        if ((u64)function == address && function->parameter_count == call->count) {
            return program->routines.items[i];
        }
    }
    return NULL;
}

static void call(Warp *warp, const Instruction *in)
{
    if (in->call->callee) {
        warp_call(warp, in, warp->mask, in->call->callee);
        return;
    }
    for (u32 left = warp->mask; left;) {
        u64 address = 0;
        u32 lanes = take_alike(warp->frame, &in->operands[0], &left, &address);
        const Routine *callee = routine_at(warp->launch->program, address, in->call);
        if (!callee) {
            warp_stop(warp, in, BAD_POINTER,
                      "take a function's address, and construct objects with virtual functions, "
                      "in device code",
                      "this calls a pointer that is not a device function of the right type");
            return;
        }
        warp_call(warp, in, lanes, callee);
    }
}

static void return_to_caller(Warp *warp, const Instruction *in)
{
    (void)in;
    warp_return(warp, warp->mask);
}

static void exit_thread(Warp *warp, const Instruction *in)
{
    (void)in;
    warp_exit(warp, warp->mask);
}

static void trap(Warp *warp, const Instruction *in)
{
    (void)in;
    warp_fail(warp, FAULT_TRAP);
}

static void wait_at_barrier(Warp *warp, const Instruction *in)
{
    warp_park(warp, warp->mask, in, warp->frame, PATH_AT_BARRIER);
}

const Row control_rows[] = {
    {"bra", "", "uni?", "l", branch, FLOW_BRANCH},
    {"brx", "", "idx uni?", "cl", branch_by_index, FLOW_BRANCH},
    {"call", "", "uni?", "f", call, FLOW_BRANCH},
    {"ret", "", "uni?", "", return_to_caller, FLOW_BRANCH},
    {"exit", "", "", "", exit_thread, FLOW_BRANCH},
    {"trap", "", "", "", trap, FLOW_BRANCH},
    {"brkpt", "", "", "", trap, FLOW_BRANCH},
    {"bar|barrier", "", "cta? sync aligned?", "cc?", wait_at_barrier},
    {"bar|barrier", "", "cta? arrive aligned?", "cc", wait_at_barrier},
    {"bar|barrier", "u32|pred", "cta? red popc|and|or aligned?", "Tcp", wait_at_barrier},
    {"bar|barrier", "u32|pred", "cta? red popc|and|or aligned?", "Tccp", wait_at_barrier},
    {NULL},
};
