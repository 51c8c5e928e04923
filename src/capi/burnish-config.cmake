# With this folder in CMAKE_PREFIX_PATH, find_package(burnish) gives the target burnish::burnish, and the model's path
# as burnish_MODEL.

if(NOT TARGET burnish::burnish)
  add_library(burnish::burnish SHARED IMPORTED)
  set_target_properties(burnish::burnish PROPERTIES IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/libburnish.so"
                                                    IMPORTED_SONAME libburnish.so
                                                    INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}")
endif()
set(burnish_MODEL "${CMAKE_CURRENT_LIST_DIR}/model.burnish")
