/* Stands in for libpkft.so in the tools' tests: a library whose only job is to be seen loaded. */
__attribute__((visibility("default"))) const int pkft_test_marker = 1;
