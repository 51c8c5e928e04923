#include "workflow/job/part_options.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "workflow/job/kept_by_user.h"
#include "workflow/samples/input_hints.h"

namespace burnish {
namespace {

void share_out_sizes(std::span<Subject> parts, DimSizes BuildOptions::* flag, std::string_view example,
                     FunctionRef<void(DimSizes&)> complete) {
  const DimSizes given = parts.front().options.*flag;
  DimSizes common = given;
  complete(common);
  std::set<std::string> names;
  std::set<std::string> taken;
  for (Subject& subject : parts) {
    DimSizes& own = subject.options.*flag;
    own.clear();
    for (const std::string& name : dim_names(signature_of(subject.graph()))) {
      names.insert(name);
      for (const std::string& spelling : {name, text("{}.{}", subject.name(), name)}) {
        // What --shape fixes can no longer be chosen.
        if (!common.contains(spelling) || (&own != &subject.options.shape && subject.options.shape.contains(name)))
          continue;
        own[name] = common[spelling];
        taken.insert(spelling);
      }
    }
  }
  for (const auto& [name, size] : given) {
    if (taken.contains(name)) continue;
    if (names.contains(name)) fail("{} is fixed by --shape", name);
    fail("no part has a dimension '{}'; the dimensions are {}, and a part's name may come first, as in {}.batch_size",
         name, names.empty() ? "all fixed" : join(names), example);
  }
}

// Keeps in each part's list what `applies` to it. What applies to none stays in the first, which then refuses it.
template <class Item, class Applies>
void share_out(std::span<Subject> parts, std::vector<Item> BuildOptions::* flag, const Applies& applies) {
  const std::vector<Item> given = parts.front().options.*flag;
  for (Subject& subject : parts) (subject.options.*flag).clear();
  for (const Item& item : given) {
    bool taken = false;
    for (Subject& subject : parts) {
      if (!applies(subject, item)) continue;
      (subject.options.*flag).push_back(item);
      taken = true;
    }
    if (!taken) (parts.front().options.*flag).push_back(item);
  }
}

bool has_names_to_keep(const Subject& subject, const BuildOptions& names) {
  try {
    check_names_to_keep(subject.graph(), names);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void share_out_options(std::span<Subject> parts, std::string_view example, FunctionRef<void(DimSizes&)> complete) {
  with_context("--shape", [&] { share_out_sizes(parts, &BuildOptions::shape, example, complete); });
  with_context("--workload", [&] { share_out_sizes(parts, &BuildOptions::workload, example, complete); });
  share_out(parts, &BuildOptions::max_loss, [](const Subject& subject, const LossLimit& limit) {
    return limit.output.empty() || std::ranges::count(subject.graph().output_names, limit.output) > 0;
  });
  share_out(parts, &BuildOptions::keep_nodes, [](const Subject& subject, const std::string& name) {
    return has_names_to_keep(subject, {.keep_nodes = {name}});
  });
  share_out(parts, &BuildOptions::keep_operators, [](const Subject& subject, const std::string& op) {
    return has_names_to_keep(subject, {.keep_operators = {op}});
  });
}

}  // namespace burnish
