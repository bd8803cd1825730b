// An exception that passes a destructor, and names that need demangling.
#include "keep.h"

namespace shop
{

struct Till {
    KEEP ~Till()
    {
        WORK();
    }
};

template <typename T> KEEP T refuse(T amount)
{
    WORK();
    if (amount >= 0)
        throw amount;
    return amount;
}

KEEP void pay(int amount)
{
    Till till;
    refuse(amount);
}

KEEP void apologise()
{
    WORK();
}

} // namespace shop

int main()
{
    for (int i = 0; i < 20; i++) {
        try {
            shop::pay(i);
        } catch (int) {
            shop::apologise();
        }
    }
}
