/**
 * @file
 * libwarpwise: the last rung of each lesson, as a C library.
 *
 * Every operation follows the same rules:
 * - It works on the current device, puts its work in the stream that it is given, and returns
 *   without waiting. It can be captured in a CUDA graph.
 * - It allocates nothing. If it needs scratch memory, the caller asks how much and provides it;
 *   that memory may hold anything, and must not be shared by operations that run at the same time.
 * - It takes any size, zero included, and any pointer that is aligned for its element type.
 * - Its results repeat to the bit on the same card and build, for pointers aligned alike.
 * - It never prints or exits. It returns a status, and ww_last_error() says what was wrong.
 */
#pragma once

#include "activation.h"
#include "attention.h"
#include "batch_norm.h"
#include "column_sum.h"
#include "convert.h"
#include "convolution.h"
#include "decode.h"
#include "dense.h"
#include "dropout.h"
#include "embedding.h"
#include "examples.h"
#include "fused.h"
#include "gru.h"
#include "histogram.h"
#include "layer_norm.h"
#include "losses.h"
#include "matmul.h"
#include "optimizer.h"
#include "pooling.h"
#include "sample.h"
#include "scan.h"
#include "sequence_mean.h"
#include "softmax.h"
#include "sum.h"
#include "transpose.h"
