#pragma once

#include <memory>

#include "flows/drafts/draft.h"
#include "runtime/runner.h"

namespace burnish::flows {

/// The call that `runner`, of the changed `piece`, gets for a call of the model that the step found.
Batch call_after(const Piece& piece, const Signature& signature, const Batch& call);

/// Makes that runner answer under the earlier `signature`. `piece` must outlive the result.
std::unique_ptr<Runner> as_before(Signature signature, const Piece& piece, std::shared_ptr<const Runner> runner);

}  // namespace burnish::flows
