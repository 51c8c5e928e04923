/* Burnish's engine, for C. It runs any model.burnish, on the CPU or a GPU.
 *
 * Any number of threads may use one model at once, each through a context of its own. All share its weights.
 * A function that can fail returns a status, and burnish_last_error() then says why. */
#ifndef BURNISH_H
#define BURNISH_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BURNISH_API __attribute__((visibility("default")))

typedef enum burnish_status {
  BURNISH_OK = 0,
  BURNISH_BAD_ARGUMENT = 1, /* A null pointer, or an option that cannot be. */
  BURNISH_BAD_MODEL = 2,    /* Missing, damaged, of a newer format, or not one that can do this. */
  BURNISH_BAD_INPUT = 3,    /* Not the names, types, shapes or ids that the model takes. */
  BURNISH_NO_DEVICE = 4,
  BURNISH_FAILED = 5 /* Anything else, such as too little memory. */
} burnish_status;

/* The numbers are ONNX's, and a model may use any other of those. */
enum {
  BURNISH_FLOAT32 = 1,
  BURNISH_UINT8 = 2,
  BURNISH_INT8 = 3,
  BURNISH_INT32 = 6,
  BURNISH_INT64 = 7,
  BURNISH_BOOL = 9,
  BURNISH_FLOAT16 = 10,
  BURNISH_FLOAT64 = 11,
  BURNISH_BFLOAT16 = 16
};

/* Elements in row-major order, in the host's memory. Where it describes a model's input or output, `data` is null, and
 * a size or a rank that varies is -1. */
typedef struct burnish_tensor {
  const char* name;
  int32_t type;
  int32_t rank;
  const int64_t* shape;
  const void* data;
} burnish_tensor;

typedef struct burnish_model burnish_model;
typedef struct burnish_context burnish_context;

/* Set `size` to the size of the struct, and whatever else you do not need to zero. */
typedef struct burnish_options {
  size_t size;
  const char* device; /* "cpu", "cuda", "hip" or "opencl", or as "cuda:1". Null: what it was compiled for. */
  const char* part;   /* Of a model that has several. An encoder-decoder needs none to generate. */
  int32_t threads;    /* Zero: one for each core. */
} burnish_options;

/* Filled in like burnish_options. What is zero is left to the model's own settings, and they never turn sampling on. */
typedef struct burnish_generation {
  size_t size;
  int64_t max_new_tokens;
  double temperature;
  int64_t top_k;
  double top_p;
  uint64_t seed; /* Always used, so equal calls sample alike. */
  /* Gets each new token as it is made, and returns other than zero to stop. */
  int (*on_token)(int64_t token, void* user);
  void* user;
} burnish_generation;

BURNISH_API const char* burnish_version(void);

/* Of this thread's last failure, and valid until its next one. */
BURNISH_API const char* burnish_last_error(void);

/* `path` is a .burnish file, or a folder that has a model.burnish. `options` may be null. */
BURNISH_API burnish_status burnish_open(const char* path, const burnish_options* options, burnish_model** model);

/* Its contexts go on working until they are destroyed. */
BURNISH_API void burnish_close(burnish_model* model);

/* Both return how many there are. The list is valid until the model is closed. */
BURNISH_API size_t burnish_inputs(const burnish_model* model, const burnish_tensor** inputs);
BURNISH_API size_t burnish_outputs(const burnish_model* model, const burnish_tensor** outputs);

BURNISH_API burnish_status burnish_create_context(const burnish_model* model, burnish_context** context);
BURNISH_API void burnish_destroy_context(burnish_context* context);

/* Inputs go by name, in any order. Name the outputs that you want, and the rest of each is filled in. They are valid
 * until the context's next run has returned, so they can be its inputs. */
BURNISH_API burnish_status burnish_run(burnish_context* context, const burnish_tensor* inputs, size_t input_count,
                                       burnish_tensor* outputs, size_t output_count);

/* Continues a prompt or, with an encoder, answers it. `options` may be null. The new tokens are valid until the context
 * next generates. It keeps a decoder's cache, so a prompt that starts with the last text costs only what it adds. */
BURNISH_API burnish_status burnish_generate(burnish_context* context, const int64_t* prompt, size_t prompt_length,
                                            const burnish_generation* options, const int64_t** tokens,
                                            size_t* token_count);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
