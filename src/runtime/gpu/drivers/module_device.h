#pragma once

#include "base/shared_library.h"
#include "runtime/gpu/device.h"

namespace burnish::gpu {

/// What CUDA's and HIP's drivers share, which is nearly all but the names of their functions.
class ModuleDevice : public Device {
 public:
  Memory allocate(int64_t bytes) override;
  Memory allocate_pinned(int64_t bytes) override;
  std::unique_ptr<Stream> new_stream() override;

 protected:
  struct Names {
    const char *allocate, *free, *allocate_pinned, *free_pinned, *upload, *download;
    const char *create_stream, *destroy_stream, *synchronize, *load_module, *get_function;
    const char *begin_capture, *end_capture, *instantiate, *launch_graph, *destroy_graph, *destroy_instance;
  };

  /// Makes the device this thread's, while it lives.
  class Current {
   public:
    explicit Current(ModuleDevice& device) : device_(device), earlier_(device.enter()) {}
    ~Current() { device_.leave(earlier_); }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    ModuleDevice& device_;
    int earlier_;
  };

  ModuleDevice(SharedLibrary library, const Names& names);

  /// For what is called only a few times. Fails with the driver's words.
  template <class... Values>
  void call(const char* name, Values... values) const {
    check(library_.function<int(Values...)>(name)(values...), name);
  }

  void check(int status, const char* name) const;
  Function load(const Source& source, const StoredCode& stored) override;

  /// `leave` gets what `enter` returns.
  virtual int enter() = 0;
  virtual void leave(int earlier) = 0;
  virtual std::string describe(int status) const = 0;
  virtual void launch(const Launch& launch, void** arguments, void* stream) = 0;

  SharedLibrary library_;

 private:
  class ModuleStream;

  Memory owned(void* handle, const char* destroy);

  Names names_;
  int (*upload_)(void*, const void*, size_t, void*);
  int (*download_)(void*, void*, size_t, void*);
  int (*synchronize_)(void*);
  int (*launch_graph_)(void*, void*);
};

}  // namespace burnish::gpu
