// The archives of elfutils 0.192, as in Debian 13, call five functions of its own that they leave
// out. Each passes a tree on to <search.h>, and the tree's structure begins with its root.

#include <elfutils/version.h>
#include <search.h>

#include <utility>

#if _ELFUTILS_VERSION == 192
extern "C" {

using Compare = int (*)(const void*, const void*);

void eu_search_tree_init(void** root) { *root = nullptr; }
void eu_search_tree_fini(void** root, void (*release)(void*)) {
  ::tdestroy(std::exchange(*root, nullptr), release);
}
void* eu_tsearch(const void* key, void** root, Compare by) { return ::tsearch(key, root, by); }
void* eu_tfind(const void* key, void** root, Compare by) { return ::tfind(key, root, by); }
void* eu_tdelete(const void* key, void** root, Compare by) { return ::tdelete(key, root, by); }

}  // extern "C"
#endif
