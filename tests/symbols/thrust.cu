// The real Thrust. Each mark gives the library call that the line should be known by.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>

int main()
{
    thrust::host_vector<int> host(8);
    int sum = 0;
    {
        thrust::device_vector<int> v(8);            // SITE thrust::device_vector::device_vector
        v[1] = 2;                                   // SITE thrust::device_vector::operator[]
        sum += v[2];                                // SITE thrust::device_vector::operator[]
        v = host;                                   // SITE thrust::device_vector::operator=
        host = v;                                   // SITE thrust::host_vector::operator=
        thrust::copy(v.begin(), v.end(), &host[0]); // SITE thrust::copy
        sum += thrust::reduce(v.begin(), v.end());  // SITE thrust::reduce
        v.resize(64);                               // SITE thrust::device_vector::resize
    }                                               // SITE thrust::device_vector::~device_vector
    return sum & 0;
}
