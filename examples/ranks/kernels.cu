/* Stirs the sum of all ranks' cells into each of this rank's, and adds up the new ones. */

extern "C" __global__ void stir(unsigned long long *cells, unsigned long long everyone,
                                unsigned long long *sum)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long cell = (cells[i] ^ everyone) * 0x9e3779b97f4a7c15ULL + i;
    cell ^= cell >> 29;
    cells[i] = cell;
    atomicAdd(sum, cell);
}
