/* Streams, and the work that goes into them or into a graph. Work runs when it is submitted: the
 * streams are kept only to know what the program may rely on. */
#pragma once

#include "runtime/runtime.h"

typedef struct KernelWork {
    struct Kernel *kernel;
    Extent grid, block;
    size_t shared_bytes;
    uint8_t *arguments; /* owned */
    bool is_cooperative;
    Extent cluster; /* zeros if the launch names none */
} KernelWork;

/* One side of a copy: rows `pitch` bytes apart, in slices `slice` bytes apart. */
typedef struct Box {
    uint64_t address;
    size_t pitch, slice;
} Box;

typedef struct CopyWork {
    Box to, from;
    struct cudaExtent extent; /* its width in bytes */
    uint32_t value;           /* for a fill, */
    size_t value_bytes;       /* which has no `from` */
} CopyWork;

typedef struct HostWork {
    cudaHostFn_t function;
    cudaStreamCallback_t callback; /* the older kind */
    cudaStream_t stream;
    void *data;
} HostWork;

typedef enum WorkKind {
    WORK_NOTHING,
    WORK_KERNEL,
    WORK_COPY,
    WORK_FILL,
    WORK_HOST,
    WORK_FREE,
    WORK_GRAPH_ALLOCATE,
    WORK_GRAPH_FREE
} WorkKind;

typedef struct Work {
    WorkKind kind;
    bool is_awaited; /* the call returns only when it is done */
    int device;
    HostTrace trace;
    union {
        KernelWork kernel;
        CopyWork copy;
        HostWork host;
        Region *freed;
        struct GraphMemory *memory; /* one of its references */
    };
} Work;

typedef LIST(struct CUgraphNode_st *) Nodes;

typedef struct CUstream_st {
    Track *track;
    int device, priority;
    unsigned flags;
    bool is_legacy, is_destroyed;
    struct Capture *capture; /* while its work goes into a graph */
    Nodes frontier;          /* and the nodes that the next one follows */
} Stream;

typedef struct CUevent_st {
    int device;
    unsigned flags;
    bool is_recorded;
    Moment moment;
    double milliseconds;
    struct Capture *capture;
    Nodes frontier;
} Event;

/* streams.c */
extern bool default_stream_is_per_thread;
cudaError_t stream_resolve(cudaStream_t handle, Stream **stream);

/* Puts the next thing in a stream after what the legacy default stream's rules demand. */
void stream_catch_up(Stream *stream);

/* Runs the work or captures it. Takes over what it owns. */
cudaError_t submit(cudaStream_t handle, Work *work);

/* The host waits. These return the fault of any kernel so far, which is sticky from then on. */
cudaError_t host_synchronize(Device *device, const Moment *moment);
cudaError_t device_synchronize(Device *device);

/* work.c */
void work_run(Track *track, const Work *work);
Work work_clone(const Work *work);
void work_release(Work *work);

/* Each kind of work, in its own file. */
void run_kernel(const Work *work);
void run_copy(const Work *work);
void run_free(const Work *work);

/* copies.c: each checks its arguments. */
cudaError_t describe_copy(Work *work, Box to, Box from, struct cudaExtent extent,
                          enum cudaMemcpyKind kind);
cudaError_t describe_copy_3d(Work *work, const struct cudaMemcpy3DParms *parameters);
cudaError_t describe_fill(Work *work, Box to, struct cudaExtent extent, uint32_t value,
                          size_t value_bytes);
Box pitched_box(struct cudaPitchedPtr memory, struct cudaPos position);
cudaError_t submit_copy(Work *work, cudaStream_t stream, bool is_async);

static inline Box flat_box(const void *pointer)
{
    return (Box){(uint64_t)pointer, 0, 0};
}

/* textures.c and sampling.c */
cudaError_t array_box(cudaArray_const_t array, struct cudaPos position, Box *box,
                      size_t *element_bytes);
bool sample_texture(uint64_t object, const uint32_t coordinates[3], bool by_index,
                    uint32_t texel[4]);

/* graph_memory.c */
cudaError_t describe_graph_allocation(Work *work, void **pointer, size_t bytes);
cudaError_t describe_graph_free(Work *work, const Region *region);
void run_graph_allocation(const Work *work);
void run_graph_free(const Work *work);
void graph_memory_retain(struct GraphMemory *memory);
void graph_memory_release(struct GraphMemory *memory);
void graph_memory_reset_device(int device);

/* Frees a graph's allocation from outside any graph. False if the region is not one. */
bool graph_memory_give_back(const Region *region);

/* True between a graph's free and its next allocation, when the program does not hold it. */
bool graph_memory_is_idle(const Region *region);

/* capture.c */
cudaError_t capture_work(Stream *stream, Work *work);
void capture_record(Event *event, Stream *stream);
cudaError_t capture_wait(Stream *stream, const Event *event);
cudaError_t capture_refuse(struct Capture *capture);

/* An error if this thread is capturing, for calls that a graph cannot hold. */
cudaError_t refuse_during_capture(void);
cudaError_t refuse_legacy_stream_during_capture(void);
