/* For libraries that have only the name of another. */
const int stand_in = 1;
