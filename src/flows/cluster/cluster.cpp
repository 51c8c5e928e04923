#include "flows/cluster/cluster.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "flows/adapters.h"
#include "flows/cluster/messages.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

// On nodes that live on. A trial that kills its worker every time must not go round for ever.
constexpr int kMostLosses = 3;
constexpr const char* kResultFile = "result";

struct Bundle {
  std::set<fs::path> files;
  std::string digest;
};

Bundle model_bundle(const Stage& input, const Cache& cache) {
  Bundle bundle{{input.files.begin(), input.files.end()}};
  for (const Component& each : input.components) {
    if (!each.workload.empty()) bundle.files.insert(each.workload);
  }
  bundle.digest = cache.key("bundle", input.contents, join(bundle.files)).digest();
  return bundle;
}

Bundle data_bundle(Trial& trial, const Cache& cache) {
  Bundle bundle;
  for (const Hook* hook : hooks_of(trial)) {
    if (hook->script.empty())
      fail("a function that was passed from Python cannot be sent to a cluster; name a script that has it");
    for (const fs::path& file : files_of(*hook)) bundle.files.insert(file);
  }
  for (const fs::path* folder : data_folders_of(trial)) {
    for (const fs::path& file : files_under(*folder)) bundle.files.insert(file);
  }
  CacheKey key = cache.key("bundle");
  for (const fs::path& file : bundle.files) key.add(file, cache.content_of(file));
  bundle.digest = key.digest();
  return bundle;
}

// All but where its files are.
std::string identity_of(Trial trial, const Cache& cache) {
  CacheKey key(trial.input.fingerprint());
  trial.input = {};
  for (Hook* hook : hooks_of(trial)) *hook = {.function = fingerprint_of(*hook, cache)};
  for (Metric& metric : trial.metrics) key.add(cache.content_of(files_under(metric.data_dir)));
  for (fs::path* folder : data_folders_of(trial)) folder->clear();
  return key.add(to_bytes(std::move(trial))).digest();
}

}  // namespace

class Cluster::Scheduler : public Dispatcher {
 public:
  Scheduler(Cluster& cluster, size_t accelerator) : cluster_(cluster), cache_(cluster.cache_) {
    const auto has_it = [&](const Node& node) { return node.absences[accelerator].empty(); };
    const bool any_has_it = std::ranges::any_of(cluster.nodes_, has_it);
    if (!any_has_it) absence_ = text("no node has it: {}", cluster.nodes_.front().absences[accelerator]);
    for (Node& node : cluster.nodes_) {
      if (has_it(node) || !any_has_it) nodes_.push_back(&node);
    }
  }

  size_t capacity() const override { return std::max<size_t>(std::ranges::count(nodes_, true, &Node::is_alive), 1); }
  std::string absence() const override { return absence_; }

  void start(size_t ticket, Trial trial) override {
    Task task{ticket, identity_of(trial, cache_), std::move(trial)};
    if (std::optional<TrialResult> earlier = recall(task)) {
      done_.emplace_back(ticket, std::move(*earlier));
    } else {
      waiting_.push_back(std::move(task));
    }
  }

  std::pair<size_t, TrialResult> finish() override {
    while (done_.empty()) {
      hand_out();
      if (done_.empty()) receive();
    }
    auto first = std::move(done_.front());
    done_.pop_front();
    return first;
  }

 private:
  struct Task {
    size_t ticket;
    std::string identity;
    Trial trial;
    std::multiset<const Node*> lost_on;
  };

  std::string digest_for(const Task& task, const Node& node) const {
    return cache_.key("trial", task.identity, node.machine).digest();
  }

  // The stages in a node's result are that node's.
  bool restore_stages(TrialResult& result, const Stage& input) const {
    const Stage* before = &input;
    for (StepResult& step : result.steps) {
      if (!step.stage) break;
      const std::optional<CacheEntry> entry = cache_.find(step.digest);
      if (!entry) return false;
      before = &(step.stage = stage_in(*entry, *before)).value();
      step.reused = step.reused || entry->reused;
    }
    return true;
  }

  std::optional<TrialResult> recall(const Task& task) const {
    for (const Node* node : task.trial.fresh_measurements ? std::vector<Node*>() : nodes_) {
      const std::optional<CacheEntry> entry = cache_.find(digest_for(task, *node));
      if (!entry) continue;
      auto result = from_bytes<TrialResult>(read_file(entry->folder / kResultFile));
      if (restore_stages(result, task.trial.input)) return result;
    }
    return std::nullopt;
  }

  void submit(Task task, Node& node) {
    if (bundles_.empty()) bundles_ = {model_bundle(task.trial.input, cache_), data_bundle(task.trial, cache_)};
    const fs::path file = scratch_.path() / "assignment";
    write_file(file, to_bytes(Assignment{task.trial, bundles_[0].digest, bundles_[1].digest, cache_.digests(),
                                         cluster_.fresh_}));
    Field files = Field::object();
    for (const Bundle& bundle : bundles_) files.set(bundle.digest, Field::list_of(bundle.files));
    call_adapter(cluster_.host_, "ray_submit",
                 cluster_.connection_.with("node", node.id).with("assignment", file).with("bundles", files));
    running_.emplace(&node, std::move(task));
  }

  void hand_out() {
    for (Task& task : std::exchange(waiting_, {})) {
      std::vector<Node*> choices;
      std::ranges::copy_if(nodes_, std::back_inserter(choices), &Node::is_alive);
      const auto has_lost_it = [&](const Node* node) { return task.lost_on.contains(node); };
      if (!std::ranges::all_of(choices, has_lost_it)) std::erase_if(choices, has_lost_it);
      const auto idle = std::ranges::find_if(choices, [&](Node* node) { return !running_.contains(node); });
      if (choices.empty()) {
        done_.emplace_back(task.ticket, TrialResult{.error = "no node that could run it is left"});
      } else if (idle == choices.end()) {
        waiting_.push_back(std::move(task));
      } else {
        submit(std::move(task), **idle);
      }
    }
  }

  void note_loss(Task task, Node& node, const Field& outcome) {
    node.is_alive = outcome["is_alive"].flag();
    task.lost_on.insert(&node);
    const std::string finding = text("a trial was lost on {}: {}", node.machine, outcome["lost"].string());
    if (std::ranges::count(task.lost_on, true, &Node::is_alive) >= kMostLosses) {
      done_.emplace_back(task.ticket,
                         TrialResult{.error = text("{}; it was tried {} times", finding, task.lost_on.size())});
      return;
    }
    cluster_.progress_.warn(text("{}; it is tried again", finding));
    waiting_.push_back(std::move(task));
  }

  void receive() {
    const TemporaryFolder inbox;
    const Field outcome =
        call_adapter(cluster_.host_, "ray_receive", cluster_.connection_.with("folder", inbox.path()));
    Node& node = **std::ranges::find(nodes_, outcome["node"].string(), &Node::id);
    Task task = std::move(running_.extract(&node).mapped());
    if (outcome["lost"].present()) return note_loss(std::move(task), node, outcome);

    for (const std::string& digest : outcome["entries"].strings()) cache_.adopt(digest, inbox.path() / digest);
    auto result = from_bytes<TrialResult>(read_file(inbox.path() / kResultFile));
    result.node = node.id;
    if (!restore_stages(result, task.trial.input)) fail("the node on {} did not send all of its models", node.machine);
    if (result.error.empty()) {
      const auto store = [&](const fs::path& folder) { write_file(folder / kResultFile, to_bytes(result)); };
      cache_.get(digest_for(task, node), {"trial", text("on {}", node.machine)}, store, true);
    }
    done_.emplace_back(task.ticket, std::move(result));
  }

  Cluster& cluster_;
  Cache& cache_;
  std::vector<Node*> nodes_;
  std::string absence_;
  TemporaryFolder scratch_;
  /// All trials have the same.
  std::vector<Bundle> bundles_;
  std::vector<Task> waiting_;
  std::map<Node*, Task> running_;
  std::deque<std::pair<size_t, TrialResult>> done_;
};

Cluster::Cluster(Host& host, Cache& cache, const std::string& address, std::span<const Accelerator> accelerators,
                 bool fresh, Progress& progress)
    : host_(host), cache_(cache), fresh_(fresh), progress_(progress) {
  progress.step(text("connecting to Ray at {}", address));
  connection_ = call_adapter(host, "ray_connect", Field::object({{"address", address}}));
  try {
    find_nodes(accelerators);
  } catch (...) {
    disconnect();
    throw;
  }
}

Cluster::~Cluster() { disconnect(); }

void Cluster::find_nodes(std::span<const Accelerator> accelerators) {
  Field wanted = Field::list();
  for (const Accelerator& each : accelerators)
    wanted.push(Field::object({{"device", each.device}, {"provider", each.provider}}));
  std::vector<std::string> refusals;
  for (const Field& node : call_adapter(host_, "ray_nodes", connection_.with("accelerators", wanted)).items()) {
    if (node["build"].string("") == cache_.build()) {
      nodes_.push_back({node["id"].string(), node["machine"].string(), node["absences"].strings()});
    } else {
      refusals.push_back(text("the node at {} is not used: {}", node["address"].string(),
                              node["error"].string("it has another build of Burnish")));
    }
  }
  if (nodes_.empty())
    fail("the cluster has no node that can run trials{}{}", refusals.empty() ? "" : "; ", join(refusals, "; "));
  for (const std::string& refusal : refusals) progress_.warn(refusal);
}

void Cluster::disconnect() const noexcept {
  try {
    call_adapter(host_, "ray_disconnect", connection_);
  } catch (const std::exception&) {
    return;  // A cluster that is gone needs no farewell.
  }
}

std::unique_ptr<Dispatcher> Cluster::dispatcher(size_t accelerator) {
  return std::make_unique<Scheduler>(*this, accelerator);
}

}  // namespace burnish::flows
