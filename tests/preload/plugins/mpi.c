/* Has the file name of a communication library, which is all that the shim looks at. */
const char library_version[] = "not really MPI";
