#pragma once

#include "runners/ort/library.h"
#include "runners/ort_runner.h"

namespace burnish::ort {

/// The providers under their full names, such as "CUDAExecutionProvider" for "cuda"; the CPU's when there are none.
/// Fails when this build of ONNX Runtime lacks one.
std::vector<OrtProvider> resolve_providers(const Library& ort, std::vector<OrtProvider> providers);

/// The providers of `options` must be resolved.
Owned<OrtSessionOptions> session_options(const Library& ort, const OrtOptions& options);

Signature read_signature(const Library& ort, const OrtSession* session);

/// Fails when Burnish has no such element type.
DType element_type(const Library& ort, const OrtTensorTypeAndShapeInfo* info);
Extents extents(const Library& ort, const OrtTensorTypeAndShapeInfo* info);

/// Adds the last run in one of ONNX Runtime's profile files to `profile`.
void add_last_run(const std::filesystem::path& trace, Profile& profile);

}  // namespace burnish::ort
