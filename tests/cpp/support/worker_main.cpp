// A worker that needs none of the layers above the runners.
#include "runners/worker.h"

int main() { return burnish::serve_as_worker(); }
