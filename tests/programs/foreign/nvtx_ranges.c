// One "outer" range holds a range named in each of NVTX's ways. Each allocates 100 bytes.
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

int main(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("test");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    nvtxMarkA("ready");
    nvtxRangeId_t overlapping = nvtxRangeStartA("overlapping");
    nvtxRangePushA("outer");
    nvtxRangeEnd(overlapping);

    nvtxRangePushW(L"wide \u00e9\u20ac\U0001F600");
    free(malloc(100));
    nvtxRangePop();

    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = "attributes";
    nvtxRangePushEx(&event);
    free(malloc(100));
    nvtxRangePop();

    char name[] = "registered";
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, name);
    name[0] = 'X';
    nvtxDomainRangePushEx(domain, &event);
    free(malloc(100));
    nvtxDomainRangePop(domain);

    nvtxRangePop();
    return 0;
}
