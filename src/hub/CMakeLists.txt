qwick_library(hub
  SOURCES inventory.cpp name.cpp public_address.cpp receipt.cpp selection.cpp store.cpp update.cpp
  LINKS qwick_names)

if(QWICK_HUB)
  # pkg-config finds whichever TLS flavour of libcurl is installed.
  pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.70)
  pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)
  target_sources(qwick_hub PRIVATE
    checksum.cpp download.cpp fetch.cpp http.cpp hub.cpp hub_client.cpp huggingface_cache.cpp listings.cpp
    preview.cpp provenance.cpp retry.cpp web_file.cpp)
  target_link_libraries(qwick_hub PRIVATE PkgConfig::CURL PkgConfig::CRYPTO)
  target_compile_definitions(qwick_hub PUBLIC QWICK_HUB PRIVATE QWICK_VERSION="${PROJECT_VERSION}")
endif()
