#include <string>
#include <vector>

#include "cli/cli.h"

int main(int argc, char** argv) {
  burnish::Host host;
  return burnish::run_command_line(host, std::vector<std::string>(argv + 1, argv + argc));
}
