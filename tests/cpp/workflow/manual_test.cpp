// docs/supported.md is made here, from the tables that the code itself reads.

#include <gtest/gtest.h>

#include <set>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "formats/onnx/standard.h"
#include "ir/ops/families.h"
#include "models/architecture.h"

namespace burnish {
namespace {

std::string model_types(const std::vector<models::Architecture>& architectures) {
  std::set<std::string> names;
  for (const models::Architecture& each : architectures) names.insert(text("`{}`", each.model_type));
  return join(names);
}

std::string operator_rows(std::string_view domain) {
  std::map<char, std::set<std::string_view>> by_letter;
  for (const auto family : ops::kFamilies) {
    for (const Operator& definition : family()) {
      const auto name = onnx::name_in_onnx(definition);
      if (name && name->domain == domain) by_letter[name->op.front()].insert(name->op);
    }
  }
  std::string rows;
  for (const auto& [letter, names] : by_letter) rows += text("- {}\n", join(names));
  return rows;
}

std::string page() {
  return text(R"(<!-- Made by tests/cpp/workflow/manual_test.cpp -->

# Supported models and operators

## Checkpoints

| Kind | `model_type` |
|---|---|
| [Text encoders](models.md#text-encoders) | {} |
| [Decoders](models.md#decoders) | {} |
| [Encoder-decoders](models.md#encoder-decoders) | {} |
| [Images and audio](models.md#images-and-audio) | {} |

[Stable Diffusion's pipelines](models.md#diffusers-pipelines) go by their class. Any other model can be given as an ONNX file.

## ONNX's operators on the engine

These are read from opset {} to {}. [Operators](operators.md) gives the types and settings that are refused.

{}
Constant, Scatter and Upsample are read as a weight, ScatterElements and Resize.

## Those of `com.microsoft`

{})",
              model_types(models::text_encoder_architectures()), model_types(models::decoder_architectures()),
              model_types(models::encoder_decoder_architectures()), model_types(models::media_architectures()),
              onnx::kOldestOpset, onnx::kNewestOpset, operator_rows(""), operator_rows(onnx::kMicrosoftDomain));
}

TEST(Manual, ListsWhatTheCodeSupports) {
  write_file(BURNISH_TEST_NEW_PAGE, page());
  EXPECT_EQ(read_file(BURNISH_TEST_PAGE), page()) << "cp " BURNISH_TEST_NEW_PAGE " " BURNISH_TEST_PAGE;
}

}  // namespace
}  // namespace burnish
