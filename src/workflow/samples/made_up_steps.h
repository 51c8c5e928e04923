#pragma once

#include <filesystem>

#include "workflow/samples/samples.h"

namespace burnish {

/// Whether it is one of the two decoders of an encoder-decoder.
bool attends_to_encoder(const Signature& signature);

/// Random calls of such a decoder, with the sizes that a step really has. `signature` is the one for samples, and
/// `folder` may have a config. Fails on a `workload` size that the decoder does not take.
Calls made_up_steps(const Signature& signature, const std::filesystem::path& folder, const DimSizes& workload = {});

/// Whether one call may give it several tokens. Optimum traces the cached decoder with one, whatever it calls that
/// axis.
bool takes_several_tokens(const Signature& signature);

}  // namespace burnish
